#pragma once

#include <exception>
#include <functional>
#include <string>

namespace fracopt::app {

/// An error's cause in one line, without LibTorch's backtrace.
std::string one_line(const std::exception& error);

/// Whether an allocation failed, on the CPU or on a GPU.
bool is_out_of_memory(const std::exception& error);

/// Runs `body`, and puts `subject` before the message of any error.
void about(const std::string& subject, const std::function<void()>& body);

/// Runs a command's body and returns its exit status, having printed one line for any error.
int report_errors(const std::function<void()>& body);

}  // namespace fracopt::app
