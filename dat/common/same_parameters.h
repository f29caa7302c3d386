// Lets a call that only passes its arguments on take its parameters from the declaration of `function`.
#pragma once

#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <tuple>

namespace dat {

template <std::size_t place, class Result, class... Parameters>
std::tuple_element_t<place, std::tuple<Parameters...>> parameter_of(Result (&function)(Parameters...));

}  // namespace dat

#define DAT_PARAMETER(unused, place, function) decltype(dat::parameter_of<place>(function)) argument##place
#define DAT_PARAMETERS(function, count) BOOST_PP_ENUM(count, DAT_PARAMETER, function)
#define DAT_ARGUMENTS(count) BOOST_PP_ENUM_PARAMS(count, argument)
