// c10's copies of parts of the standard library, which torch dropped once it required C++17.
// A qualified name is only looked up through a using-directive if the namespace lacks it, so nothing here can collide.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

namespace old_c10 {
using std::get_if;
using std::holds_alternative;
using std::in_place;
using std::make_optional;
using std::monostate;
using std::nullopt;
using std::nullopt_t;
using std::optional;
using std::string_view;
using std::to_string;
using std::variant;
using std::visit;
}  // namespace old_c10

namespace old_guts {
using std::apply;
using std::array;
using std::conjunction;
using std::disjunction;
using std::make_unique;
using std::to_string;
using std::void_t;
}  // namespace old_guts

namespace c10 {
using namespace old_c10;
namespace guts {
using namespace old_guts;
}
}  // namespace c10
