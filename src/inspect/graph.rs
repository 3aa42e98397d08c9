//! Which columns and features each feature reads.

use std::collections::HashMap;

use serde::Serialize;

use crate::{Domain, Pipeline};

#[derive(Debug, Default, Serialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// From a node to one that reads it, as positions among the nodes.
    pub edges: Vec<[usize; 2]>,
}

#[derive(Debug, Serialize)]
pub struct Node {
    pub name: String,
    /// Absent for a column or a constant.
    pub operator: Option<&'static str>,
    pub stub: bool,
}

impl Graph {
    /// The features that are needed, and their inputs. `is_stub` takes a feature's position.
    pub fn new(pipeline: &Pipeline, is_stub: impl Fn(usize) -> bool) -> Self {
        let mut graph = Self::default();
        let needed = || pipeline.features().iter().enumerate().filter(|(_, f)| f.needed);
        let mut features = HashMap::new();
        for (at, feature) in needed() {
            features.insert(at, graph.add(&feature.name, Some(feature.operator), is_stub(at)));
        }
        let mut columns = HashMap::new();
        for (at, feature) in needed() {
            for input in &feature.inputs {
                let name = match input.source.domain {
                    Domain::Const => input.source.to_string(),
                    _ => input.column.clone(),
                };
                let from = match input.feature.and_then(|source| features.get(&source)) {
                    Some(&node) => node,
                    None => *columns.entry(name).or_insert_with_key(|n| graph.add(n, None, false)),
                };
                graph.edges.push([from, features[&at]]);
            }
        }
        graph
    }

    fn add(&mut self, name: &str, operator: Option<&'static str>, stub: bool) -> usize {
        self.nodes.push(Node { name: name.to_owned(), operator, stub });
        self.nodes.len() - 1
    }

    /// The lines of a Mermaid flowchart. Columns are rounded, and stubs dashed.
    pub fn mermaid(&self) -> Vec<String> {
        let nodes = self.nodes.iter().enumerate().map(|(at, node)| {
            let (name, class) = (escaped(&node.name), if node.stub { ":::stub" } else { "" });
            match node.operator {
                Some(operator) => format!("  n{at}[\"{name}<br>{operator}\"]{class}"),
                None => format!("  n{at}([\"{name}\"])"),
            }
        });
        let edges = self.edges.iter().map(|[from, to]| format!("  n{from} --> n{to}"));
        let class = "  classDef stub stroke-dasharray: 4 4".to_owned();
        let class = self.nodes.iter().any(|node| node.stub).then_some(class);
        ["flowchart LR".to_owned()].into_iter().chain(nodes).chain(edges).chain(class).collect()
    }
}

/// Whatever Mermaid could take for syntax, Markdown or HTML is written as its code.
fn escaped(name: &str) -> String {
    let is_marked = name.starts_with('_') || name.contains(" _");
    let one = |c: char| match c.is_alphanumeric() || c == ' ' || (c == '_' && !is_marked) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    name.chars().map(one).collect()
}
