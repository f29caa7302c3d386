// An intrusive list whose members leave it when they are destroyed.
#pragma once

#include <boost/intrusive/list.hpp>

namespace dapl {

/// A type derives from one of these for each kind of list that it can be in, told apart by `Tag`.
template <class Tag = void>
using ListHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag*>,
                                                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <class T, class Tag = void>
using List =
    boost::intrusive::list<T, boost::intrusive::base_hook<ListHook<Tag>>, boost::intrusive::constant_time_size<false>>;

}  // namespace dapl
