// A stand-in for the graph engine, with the shape of its API. It computes nothing: it takes time, and reports to the
// profiler as GE and the runtime do on a 910B. With CANN, include ge/ge_api_v2.h instead.
#ifndef NPUPROF_STANDIN_GRAPH_ENGINE_H
#define NPUPROF_STANDIN_GRAPH_ENGINE_H

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ge {

using Status = uint32_t;
constexpr Status SUCCESS = 0;
constexpr Status FAILED = 0xFFFFFFFF;

struct Operator {
    std::string name, type;
    std::vector<uint32_t> shape;
    uint32_t microseconds;
};

struct Graph {
    std::string name;
    std::vector<Operator> operators;
};

// Reads ge.exec.deviceId, ge.exec.profilingMode and ge.exec.profilingOptions, or else the variables PROFILING_MODE
// and PROFILING_OPTIONS.
Status GEInitializeV2(const std::map<std::string, std::string> &options);
Status GEFinalizeV2();

class Session {
public:
    Status AddGraph(uint32_t id, const Graph &graph);
    Status RunGraph(uint32_t id);

private:
    struct Model {
        Graph graph;
        uint32_t id;
        uint64_t iterations, reported_in;
    };
    std::map<uint32_t, Model> models_;
};

}  // namespace ge

#endif
