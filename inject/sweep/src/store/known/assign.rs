//! Gives as many findings as possible an entry, where each entry has room for so many.
//!
//! Taking the first entry that fits is not enough: it may be the only one that fits another finding.

use std::collections::VecDeque;

/// For each finding, one of its `choices`, or `None` if there is no room however the others move.
pub(super) fn assign(choices: &[Vec<usize>], capacity: &[usize]) -> Vec<Option<usize>> {
    let mut assigned: Vec<Option<usize>> = vec![None; choices.len()];
    let mut holders = vec![Vec::new(); capacity.len()];
    for newcomer in 0..choices.len() {
        // A search for a free place, noting for each entry who would move into it.
        let mut mover = std::collections::HashMap::new();
        let mut queue = VecDeque::from([newcomer]);
        let mut free = None;
        while let Some(finding) = queue.pop_front().filter(|_| free.is_none()) {
            for &entry in &choices[finding] {
                if free.is_none() && !mover.contains_key(&entry) {
                    mover.insert(entry, finding);
                    if holders[entry].len() < capacity[entry] {
                        free = Some(entry);
                    } else {
                        queue.extend(&holders[entry]);
                    }
                }
            }
        }
        while let Some(entry) = free {
            let finding = mover[&entry];
            holders[entry].push(finding);
            free = assigned[finding].replace(entry);
            free.inspect(|&left| holders[left].retain(|&holder| holder != finding));
        }
    }
    assigned
}

#[cfg(test)]
mod tests {
    use super::assign;

    #[test]
    fn an_earlier_finding_moves_to_make_room() {
        assert_eq!(
            assign(&[vec![0, 1], vec![1, 2], vec![0]], &[1, 1, 1]),
            [Some(1), Some(2), Some(0)]
        );
    }

    #[test]
    fn a_finding_past_the_count_has_no_entry() {
        assert_eq!(
            assign(&[vec![0], vec![0], vec![0], vec![]], &[2]),
            [Some(0), Some(0), None, None]
        );
    }
}
