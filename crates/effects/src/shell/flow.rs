//! The shell's control flow. Each node takes one state and gives every state that it may end in.

use super::pattern::Pattern;
use super::state::{ExitStatus, Flow, State, merge};
use super::stream::{Input, Io};
use super::syntax::{Assignment, Node, Part, Word};
use super::{RunIds, Shell, conditions, expand, is_known, simple};

/// A loop that gets nowhere in its input is followed this many times.
const OPEN_ROUNDS: usize = 2;
/// No node may end in more states than this.
const MAX_WAYS: usize = 300;

pub fn run_node<'a>(
    shell: &mut Shell<'a>,
    node: &Node,
    state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    shell.world.budget.spend(state.weight());
    let Some(states) = shell.deeper(|shell| run_by_kind(shell, node, state, io)) else {
        return Vec::new();
    };
    if !matches!(
        node,
        Node::Simple { .. } | Node::Pipeline(_) | Node::Subshell(_) | Node::Test(..)
    ) {
        return merge(states);
    }
    let exit_on_failure = |state: State| {
        if !state.has_option("errexit") || state.in_condition || state.flow != Flow::Onward {
            return vec![state];
        }
        state
            .given(true)
            .into_iter()
            .chain(state.given(false).map(|failed| State {
                flow: Flow::Exit,
                ..failed
            }))
            .collect()
    };
    merge(states.into_iter().flat_map(exit_on_failure).collect())
}

/// Runs a node from each state that is still going.
fn run_all<'a>(
    shell: &mut Shell<'a>,
    node: &Node,
    states: Vec<State>,
    io: &mut Io<'a>,
) -> Vec<State> {
    let start = io.input.position.get();
    let mut furthest = start;
    let mut after = Vec::new();
    for state in states {
        // The states are alternatives, so each finds the input where it stood.
        io.input.position.set(start);
        after.extend(if state.flow == Flow::Onward {
            run_node(shell, node, state, io)
        } else {
            vec![state]
        });
        furthest = furthest.max(io.input.position.get());
    }
    io.input.position.set(furthest);
    if after.len() > MAX_WAYS {
        shell.world.give_up();
        after.clear();
    }
    merge(after)
}

fn run_condition<'a>(
    shell: &mut Shell<'a>,
    node: &Node,
    states: Vec<State>,
    io: &mut Io<'a>,
) -> Vec<State> {
    let was_in_condition = states.iter().any(|state| state.in_condition);
    let set = |states: Vec<State>, in_condition| {
        states
            .into_iter()
            .map(|s| State { in_condition, ..s })
            .collect()
    };
    set(
        run_all(shell, node, set(states, true), io),
        was_in_condition,
    )
}

fn run_by_kind<'a>(
    shell: &mut Shell<'a>,
    node: &Node,
    mut state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    match node {
        Node::Simple {
            assignments,
            words,
            redirects,
        } => {
            let reads_status = words
                .iter()
                .chain(assignments.iter().filter_map(Assignment::scalar))
                .any(reads_status);
            let states = if reads_status {
                both_ways(&state)
            } else {
                vec![state]
            };
            let address = std::ptr::from_ref(node).addr();
            states
                .into_iter()
                .flat_map(|state| {
                    simple::run(shell, address, assignments, words, redirects, state, io)
                })
                .collect()
        }
        Node::Redirected(inner, redirects) => {
            simple::redirected(shell, redirects, state, io, |shell, state, io| {
                run_node(shell, inner, state, io)
            })
        }
        Node::Sequence(nodes) if nodes.is_empty() => vec![state.with(ExitStatus::success())],
        Node::Sequence(nodes) => nodes
            .iter()
            .fold(vec![state], |states, node| run_all(shell, node, states, io)),
        Node::Chain(first, later) => {
            let mut states = run_condition(shell, first, vec![state], io);
            for (index, (on_success, node)) in later.iter().enumerate() {
                let (chosen, mut others) = part(states, *on_success);
                let is_last = index + 1 == later.len();
                others.extend(if is_last {
                    run_all(shell, node, chosen, io)
                } else {
                    run_condition(shell, node, chosen, io)
                });
                states = merge(others);
            }
            states
        }
        Node::Pipeline(stages) => {
            let status = pipeline(shell, stages, &state, io);
            vec![state.with(status)]
        }
        Node::Background(inner) => {
            shell.effects.leaves_running = true;
            run_node(shell, inner, state.clone(), io);
            vec![state.with(ExitStatus::success())]
        }
        Node::Subshell(inner) => {
            let status = ExitStatus::of_all(run_node(shell, inner, state.clone(), io));
            vec![state.with(status)]
        }
        Node::Not(inner) => {
            let negate = |state: State| match state.flow {
                Flow::Onward => State {
                    status: state.status.clone().negated(),
                    ..state
                },
                _ => state,
            };
            run_condition(shell, inner, vec![state], io)
                .into_iter()
                .map(negate)
                .collect()
        }
        Node::If(branches, otherwise) => {
            let (mut undecided, mut done) = (vec![state], Vec::new());
            for (condition, body) in branches {
                let chosen;
                (chosen, undecided) = part(run_condition(shell, condition, undecided, io), true);
                done.extend(run_all(shell, body, chosen, io));
            }
            done.into_iter()
                .chain(run_all(shell, otherwise, undecided, io))
                .collect()
        }
        Node::While(condition, body) => repeat(shell, condition, body, state, io),
        Node::For(name, words, body) => {
            let items = expand::arguments(shell, words, &mut state, io);
            let (mut going, mut done) = (vec![state.with(ExitStatus::success())], Vec::new());
            for item in items {
                going
                    .iter_mut()
                    .for_each(|state| state.set(name, vec![item.clone()]));
                going = end_round(run_all(shell, body, going, io), &mut done);
            }
            done.into_iter().chain(going).collect()
        }
        Node::Case(subject, clauses) => choose(shell, subject, clauses, state, io),
        Node::Function(name, body) => {
            state.env.functions.insert(name, body.clone());
            vec![state.with(ExitStatus::success())]
        }
        Node::Test(operator, operands) => {
            let states = if operands.iter().any(reads_status) {
                both_ways(&state)
            } else {
                vec![state]
            };
            states
                .into_iter()
                .map(|state| conditions::extended_test(shell, operator, operands, state, io))
                .collect()
        }
        Node::Arithmetic(expression) => {
            expand::arithmetic(shell, expression, &mut state, io);
            vec![state.with(ExitStatus::open())]
        }
    }
}

fn pipeline<'a>(
    shell: &mut Shell<'a>,
    stages: &[Node],
    state: &State,
    io: &mut Io<'a>,
) -> ExitStatus {
    let mut stage_io = Io::reading(io.input.clone());
    let (mut status, mut proved) = (ExitStatus::success(), RunIds::default());
    for stage in stages {
        proved = proved.union(&status.if_success.unwrap_or_default());
        status = ExitStatus::of_all(run_node(shell, stage, state.clone(), &mut stage_io));
        stage_io = Io::reading(Input::new(stage_io.output));
    }
    io.output.append(stage_io.input.stream);
    if state.has_option("pipefail") {
        ExitStatus {
            if_failure: Some(Default::default()),
            ..status.proving(&proved)
        }
    } else {
        status
    }
}

fn repeat<'a>(
    shell: &mut Shell<'a>,
    condition: &Node,
    body: &Node,
    state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    let (mut going, mut done, mut idle_rounds) = (vec![state], Vec::new(), 0);
    let progress = |states: &[State], io: &Io| {
        (
            io.input.position.get(),
            states.first().map(|state| state.first("#")),
        )
    };
    while !going.is_empty() && idle_rounds < OPEN_ROUNDS {
        let before = progress(&going, io);
        let (chosen, ended) = part(run_condition(shell, condition, going, io), true);
        done = merge(done.into_iter().chain(ended).collect());
        going = end_round(run_all(shell, body, chosen, io), &mut done);
        let after = progress(&going, io);
        idle_rounds += usize::from(after == before);
    }
    let finish = |state: State| {
        if state.flow == Flow::Onward {
            state.with(ExitStatus::open())
        } else {
            state
        }
    };
    done.into_iter().chain(going).map(finish).collect()
}

fn choose<'a>(
    shell: &mut Shell<'a>,
    subject: &Word,
    clauses: &[(Vec<Word>, Node, bool)],
    mut state: State,
    io: &mut Io<'a>,
) -> Vec<State> {
    let subject = expand::one_text(shell, subject, &mut state, io);
    let (mut done, mut may_fall_in) = (Vec::new(), false);
    for (patterns, body, falls_through) in clauses {
        let patterns: Vec<String> = patterns
            .iter()
            .map(|pattern| expand::one_pattern(shell, pattern, &mut state, io))
            .collect();
        let is_decided = is_known(&subject) && is_known(&patterns.concat());
        let matches = patterns.iter().any(|pattern| {
            pattern == "*" || (is_decided && Pattern::new(pattern).matches(&subject))
        });
        if matches || !is_decided || may_fall_in {
            done.extend(run_node(shell, body, state.clone(), io));
            may_fall_in = *falls_through;
        }
        if matches && !falls_through {
            return done;
        }
    }
    done.push(state.with(ExitStatus::success()));
    done
}

fn reads_status(word: &Word) -> bool {
    word.iter()
        .any(|part| matches!(part, Part::Variable { variable, .. } if variable.name == "?"))
}

fn both_ways(state: &State) -> Vec<State> {
    [true, false]
        .into_iter()
        .filter_map(|success| state.given(success))
        .collect()
}

/// The states that go on with this status, and all the others.
fn part(states: Vec<State>, success: bool) -> (Vec<State>, Vec<State>) {
    let (going, mut others): (Vec<_>, Vec<_>) = states
        .into_iter()
        .partition(|state| state.flow == Flow::Onward);
    others.extend(going.iter().filter_map(|state| state.given(!success)));
    (
        going
            .iter()
            .filter_map(|state| state.given(success))
            .collect(),
        others,
    )
}

/// The states that start a loop's next round. Those that leave it join `done`.
fn end_round(states: Vec<State>, done: &mut Vec<State>) -> Vec<State> {
    let mut going = Vec::new();
    for state in states {
        match state.flow {
            Flow::Onward | Flow::Continue(0..=1) => going.push(State {
                flow: Flow::Onward,
                ..state
            }),
            Flow::Break(0..=1) => done.push(State {
                flow: Flow::Onward,
                ..state
            }),
            Flow::Break(levels) => done.push(State {
                flow: Flow::Break(levels - 1),
                ..state
            }),
            Flow::Continue(levels) => done.push(State {
                flow: Flow::Continue(levels - 1),
                ..state
            }),
            Flow::Return | Flow::Exit => done.push(state),
        }
    }
    *done = merge(std::mem::take(done));
    merge(going)
}
