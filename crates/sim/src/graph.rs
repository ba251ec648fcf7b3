//! Static graphs, their iterations, and captured graphs.
