# npuprof install PREFIX
# PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make
# build/train calls DIR
BUILD ?= build
STANDIN := ../standin
LIBDIR := $(shell pkg-config --variable=libdir npuprof)
SEARCH := -L$(BUILD) -L$(LIBDIR) -Wl,-rpath,'$$ORIGIN':$(LIBDIR)

$(BUILD)/train: train.cpp $(BUILD)/libgraph_engine.so
	$(CXX) $(CXXFLAGS) -I$(STANDIN) $< -o $@ $(SEARCH) -lgraph_engine $(shell pkg-config --cflags --libs npuprof)

$(BUILD)/libgraph_engine.so: $(STANDIN)/graph_engine.cpp $(BUILD)/libascend_hal.so
	$(CXX) $(CXXFLAGS) -shared -fPIC $< -o $@ $(SEARCH) -lprofapi -lascend_hal

$(BUILD)/libascend_hal.so: $(STANDIN)/driver.c
	mkdir -p $(BUILD)
	$(CC) $(CFLAGS) -shared -fPIC -pthread -Wl,-soname,libascend_hal.so $< -o $@
