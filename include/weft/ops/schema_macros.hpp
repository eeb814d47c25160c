// The macros that turn an entry of schema.hpp into C++.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): the arguments are types and names.

// An entry's parameters, for a declaration, for a definition, and as the arguments of a call.
#define WEFT_DECLARED(...) __VA_OPT__(WEFT_MAP_1(WEFT_WITH_DEFAULT, __VA_ARGS__))
#define WEFT_DEFINED(...) __VA_OPT__(WEFT_MAP_1(WEFT_WITHOUT_DEFAULT, __VA_ARGS__))
#define WEFT_PASSED(...) __VA_OPT__(WEFT_MAP_1(WEFT_NAME_ALONE, __VA_ARGS__))
#define WEFT_WITH_DEFAULT(Type, name, ...) Type name __VA_OPT__(= __VA_ARGS__)
#define WEFT_WITHOUT_DEFAULT(Type, name, ...) Type name
#define WEFT_NAME_ALONE(Type, name, ...) name

// A macro cannot recurse, so there is one step for each parameter of the longest entry.
#define WEFT_MAP_1(f, p, ...) f p __VA_OPT__(, WEFT_MAP_2(f, __VA_ARGS__))
#define WEFT_MAP_2(f, p, ...) f p __VA_OPT__(, WEFT_MAP_3(f, __VA_ARGS__))
#define WEFT_MAP_3(f, p, ...) f p __VA_OPT__(, WEFT_MAP_4(f, __VA_ARGS__))
#define WEFT_MAP_4(f, p, ...) f p __VA_OPT__(, WEFT_MAP_5(f, __VA_ARGS__))
#define WEFT_MAP_5(f, p, ...) f p __VA_OPT__(, WEFT_MAP_6(f, __VA_ARGS__))
#define WEFT_MAP_6(f, p, ...) f p __VA_OPT__(, WEFT_MAP_7(f, __VA_ARGS__))
#define WEFT_MAP_7(f, p, ...) f p __VA_OPT__(, WEFT_MAP_8(f, __VA_ARGS__))
#define WEFT_MAP_8(f, p, ...) f p __VA_OPT__(, WEFT_MAP_9(f, __VA_ARGS__))
#define WEFT_MAP_9(f, p, ...) f p __VA_OPT__(, WEFT_MAP_10(f, __VA_ARGS__))
#define WEFT_MAP_10(f, p, ...) f p __VA_OPT__(, WEFT_MAP_11(f, __VA_ARGS__))
#define WEFT_MAP_11(f, p) f p

// For each form of an entry, expands `prefix##form(arguments...)`.
#define WEFT_EACH_FORM(prefix, forms, ...) WEFT_FORM_0(prefix, (__VA_ARGS__), WEFT_UNWRAPPED forms)
#define WEFT_UNWRAPPED(...) __VA_ARGS__
#define WEFT_FORM_0(...) WEFT_FORM_1(__VA_ARGS__)
#define WEFT_FORM_1(prefix, op, form, ...) prefix##form op __VA_OPT__(WEFT_FORM_2(prefix, op, __VA_ARGS__))
#define WEFT_FORM_2(prefix, op, form, ...) prefix##form op __VA_OPT__(WEFT_FORM_3(prefix, op, __VA_ARGS__))
#define WEFT_FORM_3(prefix, op, form, ...) prefix##form op __VA_OPT__(WEFT_FORM_4(prefix, op, __VA_ARGS__))
#define WEFT_FORM_4(prefix, op, form, ...) prefix##form op __VA_OPT__(WEFT_FORM_5(prefix, op, __VA_ARGS__))
#define WEFT_FORM_5(prefix, op, form) prefix##form op

// What each form declares inside class Tensor, and what it declares outside.
#define WEFT_MEMBER_function(...)
#define WEFT_MEMBER_method(Result, name, self, ...) Result name(WEFT_DECLARED(__VA_ARGS__)) const;
#define WEFT_MEMBER_function_(...)
#define WEFT_MEMBER_method_(Result, name, self, ...) const Tensor& name##_(WEFT_DECLARED(__VA_ARGS__)) const;
#define WEFT_MEMBER_partial_method_ WEFT_MEMBER_method_
#define WEFT_MEMBER_view_method_ WEFT_MEMBER_method_
#define WEFT_MEMBER_out(...)
#define WEFT_MEMBER_two_outs(...)

#define WEFT_FREE_function(Result, name, ...) Result name(WEFT_DECLARED(__VA_ARGS__));
#define WEFT_FREE_method(...)
#define WEFT_FREE_function_(Result, name, ...) const Tensor& name##_(WEFT_DECLARED(__VA_ARGS__));
#define WEFT_FREE_method_(...)
#define WEFT_FREE_partial_method_(...)
#define WEFT_FREE_view_method_(...)
#define WEFT_FREE_out(Result, name, ...) Tensor& name##_out(Tensor& out, WEFT_DECLARED(__VA_ARGS__));
#define WEFT_FREE_two_outs(Result, name, ...) \
  std::tuple<Tensor&, Tensor&> name##_out(Tensor& first_out, Tensor& second_out, WEFT_DECLARED(__VA_ARGS__));

// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
