// With DAPL_REPORT_LEAKS=1, names at exit each adapter that is still open, and what it holds.
#pragma once

#include "dapl/adapter/object.h"

namespace dapl {

/// Its adapter is in the report while it lives. Any thread may make one.
class LeakReport : public ListHook<>, boost::noncopyable {
public:
    explicit LeakReport(const Object& adapter);
    ~LeakReport();

    void print() const;

private:
    const Object& adapter_;
    pid_t process_ = getpid();
};

}  // namespace dapl
