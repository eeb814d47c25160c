# weft::torch, which supplies libtorch's headers. They and TorchConfig.cmake are installed in folders that no compiler and
# no find_package searches by default, so they never hide a real libtorch.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(torch_headers ${PROJECT_BINARY_DIR}/torch_headers)
file(CONFIGURE OUTPUT ${torch_headers}/torch/torch.h CONTENT "#include \"${PROJECT_SOURCE_DIR}/torch/torch.h\"\n")

# Each of the others gives all that <torch/torch.h> does.
set(other_headers ATen/ATen.h ATen/Parallel.h ATen/Tensor.h ATen/TensorIndexing.h ATen/autocast_mode.h)
foreach(name Device DeviceType InferenceMode ScalarType TensorOptions)
  list(APPEND other_headers c10/core/${name}.h)
endforeach()
foreach(name ArrayRef Exception Optional irange)
  list(APPEND other_headers c10/util/${name}.h)
endforeach()
foreach(name
    all arg autograd cuda data enum expanding_array nn optim ordered_dict serialize types utils version
    csrc/autograd/autograd csrc/autograd/custom_function csrc/autograd/variable
    data/dataloader data/dataloader_options data/datasets data/datasets/base data/datasets/mnist data/datasets/tensor
    data/example data/samplers data/transforms
    nn/functional nn/init nn/module nn/modules nn/options nn/pimpl nn/utils nn/utils/clip_grad
    nn/modules/container/any nn/modules/container/functional nn/modules/container/modulelist
    nn/modules/container/sequential
    optim/adagrad optim/adam optim/adamw optim/lbfgs optim/optimizer optim/rmsprop optim/sgd
    optim/schedulers/lr_scheduler optim/schedulers/step_lr
    serialize/archive serialize/input-archive serialize/output-archive)
  list(APPEND other_headers torch/${name}.h)
endforeach()
foreach(name activation batchnorm conv dropout embedding linear loss normalization padding pooling rnn upsampling)
  foreach(folder functional modules options)
    list(APPEND other_headers torch/nn/${folder}/${name}.h)
  endforeach()
endforeach()
foreach(header IN LISTS other_headers)
  file(CONFIGURE OUTPUT ${torch_headers}/${header} CONTENT "#include <torch/torch.h>\n")
endforeach()

set(torch_include_dir ${CMAKE_INSTALL_INCLUDEDIR}/weft/as-torch)
add_library(weft_torch INTERFACE)
add_library(weft::torch ALIAS weft_torch)
set_target_properties(weft_torch PROPERTIES EXPORT_NAME torch)
target_link_libraries(weft_torch INTERFACE weft)
target_include_directories(weft_torch INTERFACE $<BUILD_INTERFACE:${torch_headers}> $<INSTALL_INTERFACE:${torch_include_dir}>)

install(TARGETS weft_torch EXPORT weft-targets)
install(DIRECTORY ${torch_headers}/ DESTINATION ${torch_include_dir} PATTERN torch.h EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/torch/torch.h DESTINATION ${torch_include_dir}/torch)
write_basic_package_version_file(TorchConfigVersion.cmake VERSION 2.14.0 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_SOURCE_DIR}/torch/TorchConfig.cmake ${PROJECT_BINARY_DIR}/TorchConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weft/torch)
