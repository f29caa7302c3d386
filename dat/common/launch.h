// The place of a process in a job, as its launcher has put that into the environment. It allocates nothing.
#pragma once

#include <array>

namespace dat {

/// Each points into the environment, and is empty where no launcher has said.
struct Launch {
    const char* rank = "";
    const char* size = "";
    const char* job = "";
};

/// `value_of(name)` is like getenv.
template <class Lookup>
Launch read_launch(Lookup value_of) {
    struct Names {
        const char* rank;
        const char* size;
    };
    // Slurm comes last, since an MPI launcher that runs inside its job numbers the ranks anew.
    constexpr std::array<Names, 7> launchers{{{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                              {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                              {"MPIRUN_RANK", "MPIRUN_NPROCS"},
                                              {"PMI_RANK", "PMI_SIZE"},
                                              {"PMI_ID", "PMI_SIZE"},
                                              {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                              {"SLURM_PROCID", "SLURM_NTASKS"}}};
    const auto take = [&](const char*& field, const char* name) {
        const char* value = value_of(name);
        if (*field == '\0' && value != nullptr) field = value;
    };
    Launch launch;
    for (const Names& each : launchers) {
        if (*launch.size != '\0') break;
        take(launch.rank, each.rank);
        if (value_of(each.rank) != nullptr) take(launch.size, each.size);
    }
    for (const char* name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "MPIRUN_ID"}) take(launch.job, name);
    return launch;
}

}  // namespace dat
