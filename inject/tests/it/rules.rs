//! Rules: their text, and which calls they pick.

use faultsweep_inject::catalog::linked::POINT;
use faultsweep_inject::{
    Action, Api, Call, FunctionId, Injector, MAX_RULES, Setup, State, Target, parse_rules,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ALLOCATE: FunctionId = FunctionId::of(Api::Vulkan, "vkAllocateMemory");

fn injector(rules: &str) -> Injector {
    let mut setup = Setup::default();
    rules.clone_into(&mut setup.rules);
    Injector::new(State::create(&setup).unwrap()).unwrap()
}

/// An `x` for each of `calls` calls that fails, and a `.` for each that does not.
fn pattern(rules: &str, calls: u64) -> String {
    let injector = injector(rules);
    let fails = |bytes| {
        let call = Call::new(ALLOCATE).sized(bytes).on(bytes as u32 % 2);
        injector.decide(&call).action != Action::Proceed
    };
    (1..=calls)
        .map(|bytes| if fails(bytes) { 'x' } else { '.' })
        .collect()
}

#[test]
fn options_pick_calls() {
    for (options, expected) in [
        ("", "xxxxxx"),
        (",nth=2", ".x...."),
        (",from=5", "....xx"),
        (",times=2", "xx...."),
        (",from=2,times=3", ".xxx.."),
        (",min=3,nth=2", "...x.."),
        (",device=1,from=2", "..x.x."),
        (",nth=3,persistent", "..xxxx"),
        (",nth=1;vkAlloc*=out_of_memory,nth=3", "x.x..."),
    ] {
        assert_eq!(
            pattern(&format!("vkAllocateMemory=out_of_memory{options}"), 6),
            expected,
            "{options}"
        );
    }
    assert_eq!(
        pattern("vk*=device_lost", 2),
        "..",
        "a glob takes only the functions that can have the fault"
    );
}

#[test]
fn chance_is_seeded() {
    let draw = |seed| {
        pattern(
            &format!("vkAllocateMemory=out_of_memory,p=0.1,seed={seed}"),
            2000,
        )
    };
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
    assert!((150..250).contains(&draw(1).matches('x').count()));
}

#[test]
fn once_means_once_among_threads_and_nothing_fires_after_the_lift() {
    let injector = injector("point:p=failed,times=1;point:q=failed");
    let fails = |name| {
        let call = Call::new(POINT).labelled(name);
        injector.decide(&call).action != Action::Proceed
    };
    let failures: usize = std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| (0..1000).filter(|_| fails("p")).count()));
        threads.map(|thread| thread.join().unwrap()).iter().sum()
    });
    assert_eq!(
        (failures, injector.state().rule_counts(0).matched),
        (1, 4000)
    );
    assert!(fails("q"));
    injector.state().lift();
    assert!(!fails("q"));
}

#[test]
fn a_backslash_escapes_and_space_around_parts_is_passed_over() {
    let rules = parse_rules(" charge:a\\,b\\;c\\=d\\\\ = out_of_memory , nth = 2 ;\r\n").unwrap();
    assert_eq!(
        (&rules[0].target, rules[0].nth, rules.len()),
        (&Target::Charge("a,b;c=d\\".into()), Some(2), 1)
    );
}

#[test]
fn a_wrong_rule_is_named_with_its_cause() {
    for (rule, expected) in [
        ("vkAllocateMemory", "TARGET=FAULT"),
        ("=out_of_memory", "no name"),
        ("@12=out_of_memory", "is no site"),
        ("point:p=none", "unknown fault"),
        ("point:p=drop", "Its faults are: out_of_memory, device_lost"),
        ("charge:c=device_lost", "cannot give"),
        ("point:p=failed,nth=0", "from 1"),
        ("point:p=failed,nth=1,from=1", "exclude each other"),
        ("point:p=failed,nth=1,nth=2", "repeats"),
        ("point:p=failed,p=NaN", "a chance"),
        ("point:p=failed,sometimes", "The options are"),
        ("vkQueueSubmit=out_of_memory,after", "option `after`"),
        (&"point:p=failed;".repeat(MAX_RULES + 1), "the limit is 64"),
        (&"x".repeat(100_000), "more than 65536 bytes"),
    ] {
        let error = parse_rules(rule).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

fn rule_like() -> impl Strategy<Value = String> {
    let target = "vkQueueSubmit|vk\\*|@[0-9a-f]{12}|(point|charge):([a-z *é]|\\\\[,;=\\\\ ]){0,6}";
    let fault = "out_of_memory|device_lost|delay:[0-9]{1,22}|hang|corrupt:nan|VK_ERROR_DEVICE_LOST";
    let option = "(nth|from|times|min|device|seed)=[0-9]{0,21}|p=0\\.[0-9]{0,3}|in=[a-z:*\\\\ ]{0,4}|after|deferred|persistent";
    proptest::string::string_regex(&format!(
        "(({target})=({fault})(,({option})){{0,2}};?){{1,2}}|.{{0,30}}"
    ))
    .unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_refused_or_survives_being_written_and_read(text in rule_like()) {
        for rule in parse_rules(&text).unwrap_or_default() {
            prop_assert_eq!(parse_rules(&rule.to_string()), Ok(vec![rule]));
        }
    }
}
