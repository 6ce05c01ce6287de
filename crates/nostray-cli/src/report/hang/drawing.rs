//! Draws a hung tree. Siblings that are alike are folded into one line, and a tree that is still
//! too long is cut, but the processes that the cause names always have lines of their own.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::wording::{ports_phrase, short_command};
use super::{Hang, HungProcess};
use crate::output::console::{FAINT, Lines, PLAIN, STRONG, count, cut};

const MOST_LINES: usize = 30;

/// A deeper process is indented no further.
const DEEPEST: usize = 12;

/// One line of the drawing.
struct Branch {
    place: usize,
    prefix: String,
    /// How many siblings it stands for.
    alike: usize,
    /// The same, times the number of parents that its parent's line stands for.
    processes: usize,
}

impl Hang {
    pub fn lines(&self) -> Lines {
        let mut lines = Lines::default();
        if let Some(cause) = &self.cause {
            lines.push(STRONG, format!("likely cause: {cause}"));
        }
        let mut omitted = 0;
        let note_omitted = |lines: &mut Lines, omitted: &mut usize| {
            if *omitted > 0 {
                let more = count(std::mem::take(omitted), "more process", "more processes");
                lines.push(FAINT, format!("  … {more}; --json lists them all"));
            }
        };
        let mut test = None;
        for (index, branch) in self.branches().into_iter().enumerate() {
            let process = &self.processes[branch.place];
            if index >= MOST_LINES && !self.pids.contains(&process.pid) {
                omitted += branch.processes;
                continue;
            }
            note_omitted(&mut lines, &mut omitted);
            let is_new_test = test.replace(&process.test) != Some(&process.test);
            lines.push(PLAIN, line(process, &branch, is_new_test));
        }
        note_omitted(&mut lines, &mut omitted);
        self.stacks.iter().for_each(|stack| stack.write(&mut lines));
        lines
    }

    /// The places of each process's children, and under `None` those of the tops.
    fn children(&self) -> HashMap<Option<usize>, Vec<usize>> {
        let (mut places, mut children) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (place, process) in self.processes.iter().enumerate() {
            let parent = places.get(&process.ppid).filter(|_| !process.outside);
            children.entry(parent.copied()).or_default().push(place);
            places.insert(process.pid, place);
        }
        children
    }

    /// For each process, a number that is the same for subtrees that may be folded together.
    fn shapes(&self, children: &HashMap<Option<usize>, Vec<usize>>) -> Vec<u64> {
        let named: HashSet<u32> = self.pids.iter().copied().collect();
        let mut shapes = vec![0; self.processes.len()];
        for (place, it) in self.processes.iter().enumerate().rev() {
            let mut hasher = DefaultHasher::new();
            let own = named.get(&it.pid);
            (own, &it.name, &it.waiting_for.kind, &it.ports).hash(&mut hasher);
            (&it.test, it.orphan, it.outside).hash(&mut hasher);
            let below = children.get(&Some(place)).into_iter().flatten();
            below.for_each(|&child| shapes[child].hash(&mut hasher));
            shapes[place] = hasher.finish();
        }
        shapes
    }

    fn branches(&self) -> Vec<Branch> {
        let children = self.children();
        let shapes = self.shapes(&children);
        // The first of each kind among a process's children, with the number of that kind.
        let folded = |parent: Option<usize>| {
            let (mut kinds, mut places) = (Vec::<(usize, usize)>::new(), HashMap::new());
            for &child in children.get(&parent).into_iter().flatten() {
                let kind = *places.entry(shapes[child]).or_insert(kinds.len());
                kinds.extend((kind == kinds.len()).then_some((child, 0)));
                kinds[kind].1 += 1;
            }
            kinds.into_iter().rev()
        };
        let branch = |(place, alike), prefix, parents: usize| Branch {
            place,
            prefix,
            alike,
            processes: alike * parents,
        };
        let tops = folded(None).map(|top| (branch(top, String::new(), 1), String::new()));
        let (mut pending, mut drawn) = (Vec::from_iter(tops), Vec::new());
        while let Some((parent, trunk)) = pending.pop() {
            for (from_last, child) in folded(Some(parent.place)).enumerate() {
                let (twig, rest) = match from_last {
                    0 => ("└─ ", "   "),
                    _ => ("├─ ", "│  "),
                };
                let rest = if trunk.chars().count() < 3 * DEEPEST {
                    rest
                } else {
                    ""
                };
                let child = branch(child, trunk.clone() + twig, parent.processes);
                pending.push((child, trunk.clone() + rest));
            }
            drawn.push(parent);
        }
        drawn
    }
}

fn line(process: &HungProcess, branch: &Branch, shows_test: bool) -> String {
    let marks = [
        (branch.alike > 1).then(|| format!("and {} like it", branch.alike - 1)),
        process.orphan.then(|| "orphan".into()),
        process.outside.then(|| "outside the tree".into()),
        ports_phrase(&process.ports),
        (process.test.as_ref().filter(|_| shows_test)).map(|test| format!("in {}", cut(test, 80))),
    ];
    let marks = String::from_iter(marks.into_iter().flatten().map(|mark| format!(", {mark}")));
    format!(
        "  {}{} (pid {}{marks}): {}",
        branch.prefix,
        short_command(&process.argv, &process.name),
        process.pid,
        process.waiting_for.text
    )
}
