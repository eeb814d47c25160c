#include "runtime/tensor/possible_view.hpp"

#include "runtime/settings/cause.hpp"

namespace weft::runtime {

// The copy's storage owns it, and so keeps the source alive, as a view would.
struct PossibleView {
  Tensor source;
  std::weak_ptr<TensorImpl> copy;
  std::weak_ptr<Storage> copy_storage;
  Ref<ViewPath> copy_path;
  Layout copy_layout;
  std::function<bool(const Layout&)> is_view;
  std::atomic<bool> is_being_repeated{false};

  // The copy, rebuilt without a grad_fn if only detached aliases of it survive. Undefined if its storage is gone.
  Tensor whole_copy() const {
    if (std::shared_ptr<TensorImpl> impl = copy.lock(); impl && impl->storage() == copy_storage.lock())
      return Tensor(impl);
    const std::shared_ptr<Storage> storage = copy_storage.lock();
    return storage ? Tensor(std::make_shared<TensorImpl>(storage, copy_path, Layout(copy_layout), source.dtype(),
                                                         source.is_inference()))
                   : Tensor();
  }
};

void note_possible_view(const Tensor& source, const Tensor& copy, std::function<bool(const Layout&)> is_view) {
  const auto view = std::make_shared<PossibleView>();
  // A private alias, which a later unsqueeze_() or t_() on the user's tensor does not affect.
  view->source = source.view_as(source);
  view->copy = copy.impl();
  view->copy_storage = copy.impl()->storage();
  view->copy_path = copy.impl()->path();
  view->copy_layout = copy.impl()->layout();
  view->is_view = std::move(is_view);
  for (Storage* const storage : {source.impl()->storage().get(), copy.impl()->storage().get()}) {
    const std::scoped_lock lock(storage->lock);
    if (!storage->possible_views) storage->possible_views = std::make_unique<PossibleViews>();
    auto& views = storage->possible_views->as_either_side;
    std::erase_if(views, std::mem_fn(&std::weak_ptr<PossibleView>::expired));
    views.push_back(view);
    storage->has_possible_views = true;
  }
  copy.impl()->storage()->possible_views->as_copy = view;
}

WriteMirror::WriteMirror(Storage& storage) : storage_(&storage) {
  if (!storage.has_possible_views) return;
  {
    const std::scoped_lock lock(storage.lock);
    for (const std::weak_ptr<PossibleView>& each : storage.possible_views->as_either_side)
      views_.push_back(each.lock());
  }
  const Cause cause("a write to a tensor that may be a view, or have one, as its sizes decide");
  std::erase_if(views_, [](const auto& view) { return !view || !view->is_view(view->source.impl()->layout()); });
  const std::scoped_lock lock(storage.lock);
  storage.possible_views->as_either_side.assign(views_.begin(), views_.end());
  storage.has_possible_views = !views_.empty();
}

void WriteMirror::repeat(const char* op) const {
  for (const std::shared_ptr<PossibleView>& view : views_) {
    const Tensor copy = view->whole_copy();
    if (!copy.defined() || view->is_being_repeated.exchange(true)) continue;
    const std::unique_ptr<std::atomic<bool>, void (*)(std::atomic<bool>*)> reset(
        &view->is_being_repeated, [](std::atomic<bool>* flag) { *flag = false; });
    const bool is_from_copy = copy.impl()->storage().get() == storage_;
    const Tensor& from = is_from_copy ? copy : view->source;
    const Tensor& to = is_from_copy ? view->source : copy;
    to.impl()->write(op, read(wrap(read(from)).view_as(to)), Write::update);
  }
}

}  // namespace weft::runtime
