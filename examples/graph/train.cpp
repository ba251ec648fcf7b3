// Profiles five iterations of a graph, in either of the two ways:
//
//   train options DIR   GE's options turn profiling on for the whole run
//   train calls DIR     the program starts and stops it, and leaves the first iteration out
//   train none          neither: for PROFILING_MODE and PROFILING_OPTIONS, or for the launcher
#include <ge/ge_prof.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "graph_engine.h"

namespace {

const std::string kIterationTrace = R"("training_trace":"on","fp_point":"conv1","bp_point":"gradients/conv1")";

void Check(ge::Status status, const char *call) {
    if (status == ge::SUCCESS) return;
    fprintf(stderr, "%s returned %u\n", call, status);
    exit(1);
}
#define CHECK(call) Check(call, #call)

ge::Graph BuildGraph() {
    return {"train",
            {{"cast", "Cast", {32, 3, 224, 224}, 80},
             {"conv1", "Conv2D", {32, 64, 112, 112}, 900},
             {"dense", "MatMulV2", {32, 1000}, 400},
             {"gradients/dense", "MatMulV2", {32, 2048}, 500},
             {"gradients/conv1", "Conv2DBackpropFilter", {64, 3, 7, 7}, 1200},
             {"update", "ApplyMomentum", {64, 3, 7, 7}, 150}}};
}

void Train(ge::Session &session, int iterations) {
    while (iterations-- > 0) CHECK(session.RunGraph(1));
}

void TrainThroughout(const std::map<std::string, std::string> &options) {
    CHECK(ge::GEInitializeV2(options));
    ge::Session session;
    CHECK(session.AddGraph(1, BuildGraph()));
    Train(session, 5);
    CHECK(ge::GEFinalizeV2());
}

void ProfileWithOptions(const std::string &output) {
    std::string options = R"({"output":")" + output + R"(","aic_metrics":"PipeUtilization",)" + kIterationTrace + "}";
    TrainThroughout({{"ge.exec.profilingMode", "1"}, {"ge.exec.profilingOptions", options}});
}

void ProfileWithCalls(const std::string &output) {
    // The options without the mode: they only tell GE where an iteration's forward and backward passes are.
    CHECK(ge::GEInitializeV2({{"ge.exec.profilingOptions", "{" + kIterationTrace + "}"}}));
    CHECK(ge::aclgrphProfInit(output.c_str(), output.size()));
    ge::Session session;
    CHECK(session.AddGraph(1, BuildGraph()));
    Train(session, 1);

    uint32_t device = 0;
    uint64_t data = ge::kProfTaskTime | ge::kProfAiCoreMetrics | ge::kProfAicpu | ge::kProfTrainingTrace;
    ge::aclgrphProfConfig *config = ge::aclgrphProfCreateConfig(&device, 1, ge::kAicorePipeUtilization, nullptr, data);
    CHECK(ge::aclgrphProfStart(config));
    Train(session, 5);
    CHECK(ge::aclgrphProfStop(config));
    CHECK(ge::aclgrphProfDestroyConfig(config));

    CHECK(ge::aclgrphProfFinalize());
    CHECK(ge::GEFinalizeV2());
}

}  // namespace

int main(int argc, char **argv) {
    std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "options" && argc == 3) {
        ProfileWithOptions(argv[2]);
    } else if (mode == "calls" && argc == 3) {
        ProfileWithCalls(argv[2]);
    } else if (mode == "none") {
        TrainThroughout({});
    } else {
        fprintf(stderr, "usage: train options DIR | calls DIR | none\n");
        return 2;
    }
}
