//! Finds the external weight files of an ONNX model. Only the fields that lead to a tensor are declared; the
//! decoder steps over the rest, embedded weights included.

use std::collections::BTreeSet;
use std::path::Path;

use prost::Message;

use crate::file_bytes::FileBytes;

/// The `location` of every tensor stored outside the model, as the model spells it.
pub fn external_files(model: &Path) -> anyhow::Result<BTreeSet<String>> {
    let mut bytes = FileBytes::open(model)?;
    let model = Model::decode(&mut bytes);
    bytes.finish()?;
    let model = model?;
    let mut found = BTreeSet::new();
    model.graph.iter().for_each(|graph| graph.find(&mut found));
    model.functions.iter().flat_map(|function| &function.nodes).for_each(|node| node.find(&mut found));
    Ok(found)
}

#[derive(Message)]
struct Model {
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "25")]
    functions: Vec<Function>,
}

#[derive(Message)]
struct Function {
    #[prost(message, repeated, tag = "7")]
    nodes: Vec<Node>,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "15")]
    sparse_initializers: Vec<SparseTensor>,
}

#[derive(Message)]
struct Node {
    #[prost(message, repeated, tag = "5")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(message, optional, tag = "5")]
    tensor: Option<Tensor>,
    #[prost(message, optional, tag = "6")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "10")]
    tensors: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    graphs: Vec<Graph>,
    #[prost(message, optional, tag = "22")]
    sparse_tensor: Option<SparseTensor>,
    #[prost(message, repeated, tag = "23")]
    sparse_tensors: Vec<SparseTensor>,
}

#[derive(Message)]
struct SparseTensor {
    #[prost(message, optional, tag = "1")]
    values: Option<Tensor>,
    #[prost(message, optional, tag = "2")]
    indices: Option<Tensor>,
}

#[derive(Message)]
struct Tensor {
    #[prost(message, repeated, tag = "13")]
    external_data: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

impl Graph {
    fn find(&self, found: &mut BTreeSet<String>) {
        self.nodes.iter().for_each(|node| node.find(found));
        self.initializers.iter().for_each(|tensor| tensor.find(found));
        self.sparse_initializers.iter().for_each(|tensor| tensor.find(found));
    }
}

impl Node {
    fn find(&self, found: &mut BTreeSet<String>) {
        for attribute in &self.attributes {
            attribute.tensor.iter().chain(&attribute.tensors).for_each(|tensor| tensor.find(found));
            attribute.graph.iter().chain(&attribute.graphs).for_each(|graph| graph.find(found));
            attribute.sparse_tensor.iter().chain(&attribute.sparse_tensors).for_each(|tensor| tensor.find(found));
        }
    }
}

impl SparseTensor {
    fn find(&self, found: &mut BTreeSet<String>) {
        self.values.iter().chain(&self.indices).for_each(|tensor| tensor.find(found));
    }
}

impl Tensor {
    fn find(&self, found: &mut BTreeSet<String>) {
        found
            .extend(self.external_data.iter().filter(|entry| entry.key == "location").map(|entry| entry.value.clone()));
    }
}
