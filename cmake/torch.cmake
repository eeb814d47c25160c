# weft::torch, which supplies libtorch's headers. They and TorchConfig.cmake are installed in folders that no compiler and
# no find_package searches by default, so they never hide a real libtorch.
include(GNUInstallDirs)

set(torch_headers ${PROJECT_BINARY_DIR}/torch_headers)
file(CONFIGURE OUTPUT ${torch_headers}/torch/torch.h CONTENT "#include \"${PROJECT_SOURCE_DIR}/torch/torch.h\"\n")
file(CONFIGURE OUTPUT ${torch_headers}/torch/DLConvertor.h CONTENT "#include \"${PROJECT_SOURCE_DIR}/torch/DLConvertor.h\"\n")
file(CONFIGURE OUTPUT ${torch_headers}/ATen/DLConvertor.h CONTENT "#include <torch/DLConvertor.h>\n")
file(CONFIGURE OUTPUT ${torch_headers}/ATen/dlpack.h CONTENT "#include <dlpack/dlpack.h>\n")

# Each of the others gives all that <torch/torch.h> does.
set(other_headers torch/csrc/api/include/torch/torch.h)
foreach(name
    ATen CPUGeneratorImpl Context Dispatch Functions Parallel Tensor TensorIndexing TensorOperators TensorUtils autocast_mode
    core/Generator core/Tensor core/grad_mode core/ivalue)
  list(APPEND other_headers ATen/${name}.h)
endforeach()
foreach(name Device DeviceType GradMode InferenceMode Layout MemoryFormat Scalar ScalarType Storage TensorOptions)
  list(APPEND other_headers c10/core/${name}.h)
endforeach()
foreach(name ArrayRef BFloat16 Exception Half Optional OptionalArrayRef complex irange)
  list(APPEND other_headers c10/util/${name}.h)
endforeach()
foreach(name
    all arg autograd cuda data enum expanding_array extension fft linalg mps nn optim ordered_dict script serialize special
    types utils version csrc/autograd/anomaly_mode
    csrc/autograd/generated/variable_factories csrc/autograd/grad_mode
    csrc/autograd/autograd csrc/autograd/custom_function csrc/autograd/variable
    data/dataloader data/dataloader_options data/datasets data/datasets/base data/datasets/mnist data/datasets/tensor
    data/example data/samplers data/transforms
    nn/cloneable nn/functional nn/init nn/module nn/modules nn/options nn/pimpl nn/utils nn/utils/clip_grad
    nn/utils/convert_parameters nn/utils/rnn
    nn/modules/container/any nn/modules/container/functional nn/modules/container/modulelist
    nn/modules/container/moduledict nn/modules/container/parameterdict nn/modules/container/parameterlist
    nn/modules/container/sequential
    optim/adagrad optim/adam optim/adamw optim/lbfgs optim/optimizer optim/rmsprop optim/sgd
    optim/schedulers/lr_scheduler optim/schedulers/reduce_on_plateau_scheduler optim/schedulers/step_lr
    serialize/archive serialize/input-archive serialize/output-archive)
  list(APPEND other_headers torch/${name}.h)
endforeach()
foreach(name
    activation adaptive batchnorm conv distance dropout embedding fold instancenorm linear loss normalization padding
    pixelshuffle pooling rnn transformer transformercoder transformerlayer upsampling vision)
  foreach(folder functional modules options)
    list(APPEND other_headers torch/nn/${folder}/${name}.h)
  endforeach()
endforeach()
foreach(header IN LISTS other_headers)
  file(CONFIGURE OUTPUT ${torch_headers}/${header} CONTENT "#include <torch/torch.h>\n")
  # Programs also name libtorch's headers by their path from its root.
  if(header MATCHES "^torch/" AND NOT header MATCHES "^torch/csrc/")
    file(CONFIGURE OUTPUT ${torch_headers}/torch/csrc/api/include/${header} CONTENT "#include <torch/torch.h>\n")
  endif()
endforeach()

set(torch_include_dir ${CMAKE_INSTALL_INCLUDEDIR}/weft/as-torch)
add_library(weft_torch INTERFACE)
add_library(weft::torch ALIAS weft_torch)
set_target_properties(weft_torch PROPERTIES EXPORT_NAME torch)
target_link_libraries(weft_torch INTERFACE weft)
target_include_directories(weft_torch INTERFACE $<BUILD_INTERFACE:${torch_headers}> $<INSTALL_INTERFACE:${torch_include_dir}>)

install(TARGETS weft_torch EXPORT weft-targets)
install(DIRECTORY ${torch_headers}/ DESTINATION ${torch_include_dir} REGEX "torch_headers/torch/(torch|DLConvertor).h$" EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/torch DESTINATION ${torch_include_dir} FILES_MATCHING PATTERN *.h)
install(FILES ${PROJECT_SOURCE_DIR}/torch/TorchConfig.cmake ${PROJECT_SOURCE_DIR}/torch/TorchConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weft/torch)
