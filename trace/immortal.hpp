// Process-wide state that is never destroyed, since static tensors may be recorded, evaluated or dumped during exit.
#pragma once

namespace weft::trace {

template <class T>
T& immortal() {
  static T* const instance = new T();
  return *instance;
}

}  // namespace weft::trace
