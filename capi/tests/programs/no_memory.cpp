// The C++ interface when the host has no memory left.

#include <faultsweep.hpp>

#include "check.h"
#include "no_memory.h"

int main() try {
    faultsweep_pool *handle = nullptr;
    OK(faultsweep_pool_new("device", 100, nullptr, 0, &handle));
    const auto pool = faultsweep::Pool::adopt(handle);
    faultsweep::Charge held = pool.charge(10, "known");
    const std::string long_label(1000, 'x');
    pool.charge(1, long_label.c_str()).release();

    starved = true;
    OK(pool.try_charge(60, "known", held));
    FAILS(pool.try_charge(41, "known", held), POOL_EXHAUSTED, "holds 60 of 100");
    CHECK(held.bytes() == 60 && refused == 0);
    for (const char *label : {"known", long_label.c_str()}) {
        try {
            held = pool.charge(41, label);
            return 1;
        } catch (const faultsweep::Error &error) {
            CHECK(error.status() == FAULTSWEEP_STATUS_ALLOC_FAILED);
            CHECK(strstr(error.what(), "refused: ") && strstr(error.what(), "(POOL_EXHAUSTED)"));
        }
    }
    return 0;
} catch (const std::exception &) {
    return 2;
}
