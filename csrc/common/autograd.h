// Joins an operator and its `_backward` twin into one differentiable operator, with no Python between them.
//
// The twin takes the gradient of the first output, the operator's arguments, then its second output if it has one. It
// returns the gradients of the first one to three arguments; if there are several, it is told at the end which of them
// are needed. Arguments stay boxed, so one function serves every operator and a symbolic size passes through untouched.
#pragma once

#include <string>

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

  variable_list arguments_requiring_grad() const {
    variable_list found;
    if (!at::GradMode::is_enabled()) return found;
    for (const c10::IValue& value : arguments()) {
      if (value.isTensor() && value.toTensor().requires_grad()) found.push_back(value.toTensor());
    }
    return found;
  }

  void run_kernel() const {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.callBoxed(&stack);
  }

  at::ArrayRef<c10::IValue> results() const { return torch::jit::last(stack, op.schema().returns().size()); }
};

struct FirstDerivative : torch::autograd::Function<FirstDerivative> {
  static constexpr bool is_traceable = true;  // for compiled autograd: the backward only calls an operator
  static constexpr size_t kInputs = 3;

  static void kernel(const c10::OperatorHandle& op, Stack* stack) {
    const BoxedCall call = {op, *stack};
    if (call.arguments_requiring_grad().empty()) return call.run_kernel();
    const auto input = [&](size_t i) {
      return call.arguments()[i].isTensor() ? OptionalTensor(call.arguments()[i].toTensor()) : OptionalTensor();
    };
    apply(input(0), input(1), input(2), call);  // which gives the first result, still on the stack, its history
  }

  static Tensor forward(AutogradContext* context, const OptionalTensor&, const OptionalTensor&, const OptionalTensor&,
                        const BoxedCall& call) {
    // Every operator takes its tensors first.
    variable_list tensors;
    c10::impl::GenericList others(c10::AnyType::get());
    others.reserve(call.arguments().size());
    for (const c10::IValue& value : call.arguments()) {
      if (value.isTensor()) {
        tensors.push_back(value.toTensor());
      } else {
        others.push_back(value);
      }
    }
    context->saved_data["others"] = std::move(others);
    context->saved_data["twin"] = call.op.schema().name() + "_backward";
    call.run_kernel();
    // Autograd does not see a second output, because compiled autograd refuses one that is marked as having no
    // gradient.
    if (call.results().size() > 1) tensors.push_back(call.results()[1].toTensor());
    context->save_for_backward(std::move(tensors));
    context->set_materialize_grads(false);
    return call.results()[0].toTensor();
  }

  static variable_list backward(AutogradContext* context, variable_list incoming) {
    variable_list grads(kInputs + 1);  // one for each argument of forward
    if (!incoming[0].defined()) return grads;
    const auto twin =
        c10::Dispatcher::singleton().findSchemaOrThrow(context->saved_data["twin"].toStringRef().c_str(), "");
    const variable_list saved = context->get_saved_variables();
    const size_t count = twin.schema().returns().size();
    const c10::Argument& last_before_flags = twin.schema().arguments().rbegin()[count > 1 ? count : 0];
    const auto extra_output = saved.end() - (last_before_flags.type()->kind() == c10::TypeKind::TensorType);
    const auto others = context->saved_data["others"].toListRef();
    Stack stack;
    stack.reserve(twin.schema().arguments().size());
    stack.emplace_back(std::move(incoming[0]));
    stack.insert(stack.end(), saved.begin(), extra_output);
    stack.insert(stack.end(), others.begin(), others.end());
    stack.insert(stack.end(), extra_output, saved.end());

    bool needed[kInputs] = {true};
    for (size_t i = 0; count > 1 && i < count; ++i) {
#if TM_TORCH >= 204
      needed[i] = stack[1 + i].isTensor() && context->needs_input_grad(i);
#else
      needed[i] = stack[1 + i].isTensor() && saved[i].requires_grad();
#endif
      stack.emplace_back(needed[i]);
    }
    twin.callBoxed(&stack);
    for (size_t i = 0; i < count; ++i) {
      if (needed[i]) grads[i] = std::move(stack[i]).toTensor();
    }
    return grads;
  }
};

// What a twin does under autograd. Without it, a second derivative would silently be zero.
struct SecondDerivative : torch::autograd::Function<SecondDerivative> {
  static void kernel(const c10::OperatorHandle& op, Stack* stack) {
    const BoxedCall call = {op, *stack};
    const variable_list inputs = call.arguments_requiring_grad();
    if (inputs.empty()) return call.run_kernel();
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
void define_one(torch::Library& library, const std::string& schema, Kernel kernel) {
  const std::string name = schema.substr(0, schema.find('('));
  library.def(schema.c_str());
  library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::CUDA, kernel));
  library.impl(name.c_str(), torch::dispatch(c10::DispatchKey::Autograd,
                                             torch::CppFunction::makeFromBoxedFunction<&Derivative::kernel>()));
}

struct Signature {
  std::string name, arguments;
  int gradients;
  const char* extra_output;  // its name, or null
};

// Declares an operator and its twin, whose only kernels are for CUDA.
template <class Forward, class Backward>
void define(torch::Library& library, const Signature& signature, Forward forward, Backward backward) {
  const auto tensors = [](int count) {
    return count == 1 ? "Tensor" : count == 2 ? "(Tensor, Tensor)" : "(Tensor, Tensor, Tensor)";
  };
  define_one<FirstDerivative>(
      library, signature.name + "(" + signature.arguments + ") -> " + tensors(signature.extra_output ? 2 : 1), forward);
  std::string twin = signature.name + "_backward(Tensor grad, " + signature.arguments;
  if (signature.extra_output) twin += std::string(", Tensor ") + signature.extra_output;
  for (int i = 0; signature.gradients > 1 && i < signature.gradients; ++i) twin += ", bool needs_" + std::to_string(i);
  define_one<SecondDerivative>(library, twin + ") -> " + tensors(signature.gradients), backward);
}

}  // namespace tmops
