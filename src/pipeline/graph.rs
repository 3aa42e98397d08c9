//! The `feature:` edges: an order in which sources come first, and the cycles that prevent one.

/// The nodes with sources before their readers, and each cycle met. It keeps its own stack, as a
/// chain may be thousands long.
pub fn order(sources: &[Vec<usize>]) -> (Vec<usize>, Vec<Vec<usize>>) {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Ahead,
        OnPath(usize),
        Done,
    }
    let mut visits = vec![Visit::Ahead; sources.len()];
    let (mut order, mut cycles) = (Vec::new(), Vec::new());
    for root in 0..sources.len() {
        if visits[root] != Visit::Ahead {
            continue;
        }
        visits[root] = Visit::OnPath(0);
        let mut path = vec![(root, sources[root].iter())];
        while let Some((node, rest)) = path.last_mut() {
            match rest.next().map(|&source| (source, visits[source])) {
                Some((source, Visit::Ahead)) => {
                    visits[source] = Visit::OnPath(path.len());
                    path.push((source, sources[source].iter()));
                }
                Some((_, Visit::OnPath(depth))) => {
                    cycles.push(path[depth..].iter().map(|step| step.0).collect())
                }
                Some((_, Visit::Done)) => {}
                None => {
                    visits[*node] = Visit::Done;
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    (order, cycles)
}

/// The nodes that `roots` lead to, themselves included.
pub fn reachable<'s>(
    roots: impl IntoIterator<Item = usize>,
    sources: impl Fn(usize) -> &'s [usize],
) -> std::collections::BTreeSet<usize> {
    let (mut reached, mut ahead) = (std::collections::BTreeSet::new(), Vec::from_iter(roots));
    while let Some(node) = ahead.pop() {
        if reached.insert(node) {
            ahead.extend(sources(node));
        }
    }
    reached
}

/// For each node, the least node that it is linked to by edges in either direction.
pub fn components(sources: &[Vec<usize>]) -> Vec<usize> {
    fn root(parents: &mut [usize], mut node: usize) -> usize {
        while parents[node] != node {
            parents[node] = parents[parents[node]];
            node = parents[node];
        }
        node
    }
    let mut parents: Vec<usize> = (0..sources.len()).collect();
    for (reader, sources) in sources.iter().enumerate() {
        for &source in sources {
            let (a, b) = (root(&mut parents, reader), root(&mut parents, source));
            parents[a.max(b)] = a.min(b);
        }
    }
    (0..sources.len()).map(|node| root(&mut parents, node)).collect()
}
