// Joins an operator and its `_backward` twin into one differentiable operator, with no Python between them.
//
// The twin takes the gradient of the first output, the operator's arguments, then its second output if it has one. It
// returns the gradients of the first one to three arguments; if there are several, it is told at the end which of them
// are needed. Arguments stay boxed, so one function serves every operator and a symbolic size passes through untouched.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "torch.h"

namespace tmops {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;
using torch::jit::Stack;

// The arguments of one call, on top of the dispatcher's stack.
struct BoxedCall {
  const c10::OperatorHandle& op;
  Stack& stack;

  at::ArrayRef<c10::IValue> arguments() const { return torch::jit::last(stack, op.schema().arguments().size()); }

  static bool requires_grad(const c10::IValue& value) { return value.isTensor() && value.toTensor().requires_grad(); }

  bool is_recorded() const {
    const auto values = arguments();
    return at::GradMode::is_enabled() && std::any_of(values.begin(), values.end(), requires_grad);
  }

  void run_kernel() const {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.callBoxed(&stack);
  }

  at::ArrayRef<c10::IValue> results() const { return torch::jit::last(stack, op.schema().returns().size()); }
};

struct Twins {
  c10::OperatorHandle forward, backward;
  size_t gradients;
  bool has_extra_output;
};

// Filled while the library loads, so that no call looks an operator up by name.
inline std::vector<Twins>& all_twins() {
  static std::vector<Twins> twins;
  return twins;
}

struct FirstDerivative : torch::autograd::Function<FirstDerivative> {
  static constexpr bool is_traceable = true;  // for compiled autograd: the backward only calls an operator
  static constexpr size_t kInputs = 3;

  static void kernel(const c10::OperatorHandle& op, Stack* stack);

  static Tensor forward(AutogradContext* context, const OptionalTensor&, const OptionalTensor&, const OptionalTensor&,
                        const BoxedCall& call) {
    int64_t index = 0;
    while (&all_twins()[index].forward.schema() != &call.op.schema()) ++index;
    // Every operator takes its tensors first.
    variable_list tensors;
    tensors.reserve(kInputs);
    c10::impl::GenericList others(c10::AnyType::get());
    others.reserve(call.arguments().size());
    others.emplace_back(index);
    for (const c10::IValue& value : call.arguments()) {
      if (value.isTensor()) {
        tensors.push_back(value.toTensor());
      } else {
        others.push_back(value);
      }
    }
    context->saved_data["others"] = std::move(others);
    call.run_kernel();
    // Autograd does not see a second output, because compiled autograd refuses one that is marked as having no
    // gradient.
    if (all_twins()[index].has_extra_output) tensors.push_back(call.results()[1].toTensor());
    context->save_for_backward(std::move(tensors));
    context->set_materialize_grads(false);
    return call.results()[0].toTensor();
  }

  static variable_list backward(AutogradContext* context, variable_list incoming) {
    variable_list grads(kInputs + 1);  // one for each argument of forward
    if (!incoming[0].defined()) return grads;
    const auto others = context->saved_data.begin()->second.toListRef();
    const Twins& twins = all_twins()[others[0].toInt()];
    const variable_list saved = context->get_saved_variables();
    const auto extra_output = saved.end() - twins.has_extra_output;
    Stack stack;
    stack.reserve(saved.size() + others.size() + kInputs);
    stack.emplace_back(std::move(incoming[0]));
    stack.insert(stack.end(), saved.begin(), extra_output);
    stack.insert(stack.end(), others.begin() + 1, others.end());
    stack.insert(stack.end(), extra_output, saved.end());

    bool needed[kInputs] = {true};
    for (size_t i = 0; twins.gradients > 1 && i < twins.gradients; ++i) {
#if TM_TORCH >= 204
      needed[i] = stack[1 + i].isTensor() && context->needs_input_grad(i);
#else
      needed[i] = stack[1 + i].isTensor() && saved[i].requires_grad();
#endif
      stack.emplace_back(needed[i]);
    }
    if (at::GradMode::is_enabled()) {
      twins.backward.callBoxed(&stack);
    } else {
      BoxedCall{twins.backward, stack}.run_kernel();
    }
    for (size_t i = 0; i < twins.gradients; ++i) {
      if (needed[i]) grads[i] = std::move(stack[i]).toTensor();
    }
    return grads;
  }
};

}  // namespace tmops

// torch's own version demangles the node's name on every call, in case an error should need it.
template <>
inline tmops::variable_list torch::autograd::CppNode<tmops::FirstDerivative>::apply(variable_list&& incoming) {
  const std::lock_guard<std::mutex> lock(mutex_);
  variable_list grads = tmops::FirstDerivative::backward(&ctx_, std::move(incoming));
  grads.resize(num_outputs());
  return grads;
}

namespace tmops {

inline void FirstDerivative::kernel(const c10::OperatorHandle& op, Stack* stack) {
  const BoxedCall call = {op, *stack};
  if (!call.is_recorded()) return call.run_kernel();
  const auto input = [arguments = call.arguments()](size_t i) {
    return arguments[i].isTensor() ? OptionalTensor(arguments[i].toTensor()) : OptionalTensor();
  };
  apply(input(0), input(1), input(2), call);  // which gives the first result, still on the stack, its history
}

// What a twin does under autograd. Without it, a second derivative would silently be zero.
struct SecondDerivative : torch::autograd::Function<SecondDerivative> {
  static void kernel(const c10::OperatorHandle& op, Stack* stack) {
    const BoxedCall call = {op, *stack};
    if (!call.is_recorded()) return call.run_kernel();
    variable_list inputs;
    for (const c10::IValue& value : call.arguments()) {
      if (BoxedCall::requires_grad(value)) inputs.push_back(value.toTensor());
    }
    const auto input = [&](size_t i) { return i < inputs.size() ? OptionalTensor(inputs[i]) : OptionalTensor(); };
    apply(input(0), input(1), input(2), input(3), call);
  }

  static variable_list forward(AutogradContext* context, const OptionalTensor&, const OptionalTensor&,
                               const OptionalTensor&, const OptionalTensor&, const BoxedCall& call) {
    const std::string& name = call.op.schema().name();
    const size_t start = name.rfind(':') + 1;
    context->saved_data["name"] = name.substr(start, name.rfind('_') - start);
    call.run_kernel();
    variable_list results;
    for (const c10::IValue& result : call.results()) results.push_back(result.toTensor());
    return results;
  }

  static variable_list backward(AutogradContext* context, variable_list) {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "torchmatrix_ops has no second derivative for ",
                                context->saved_data["name"].toStringRef(),
                                " on CUDA. Detach the first gradient, or write this step with torch's own operators.");
  }
};

template <class Derivative, class Kernel>
c10::OperatorHandle define_one(torch::Library& library, const std::string& schema, Kernel kernel) {
  const std::string name = schema.substr(0, schema.find('('));
  library.def(schema.c_str());
  library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CUDA, kernel));
  library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::Autograd,
                                             torch::CppFunction::makeFromBoxedFunction<&Derivative::kernel>()));
  return c10::Dispatcher::singleton().findSchemaOrThrow(("torchmatrix_ops::" + name).c_str(), "");
}

struct Signature {
  std::string name, arguments;
  size_t gradients;
  const char* extra_output;  // its name, or null
};

// Declares an operator and its twin, whose only kernels are for CUDA.
template <class Forward, class Backward>
void define(torch::Library& library, const Signature& signature, Forward forward, Backward backward) {
  const auto tensors = [](size_t count) {
    return count == 1 ? "Tensor" : count == 2 ? "(Tensor, Tensor)" : "(Tensor, Tensor, Tensor)";
  };
  const auto first = define_one<FirstDerivative>(
      library, signature.name + "(" + signature.arguments + ") -> " + tensors(signature.extra_output ? 2 : 1), forward);
  std::string twin = signature.name + "_backward(Tensor grad, " + signature.arguments;
  if (signature.extra_output) twin += std::string(", Tensor ") + signature.extra_output;
  for (size_t i = 0; signature.gradients > 1 && i < signature.gradients; ++i)
    twin += ", bool needs_" + std::to_string(i);
  const auto second = define_one<SecondDerivative>(library, twin + ") -> " + tensors(signature.gradients), backward);
  all_twins().push_back({first, second, signature.gradients, signature.extra_output != nullptr});
}

}  // namespace tmops
