// A list whose elements never move, in blocks large enough that adding one seldom allocates.
#pragma once

#include <boost/container/deque.hpp>

namespace weft::jit {

template <class T>
using StableVector =
    boost::container::deque<T, void, boost::container::deque_options_t<boost::container::block_size<64>>>;

}  // namespace weft::jit
