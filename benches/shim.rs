//! What the shim costs a program, beside the same work without it. The drivers are simulated.
//!
//! It runs itself under `faultsweep run` three times: with no rule, with rules for other functions,
//! and with rules for a loss in other functions, for which the shim has to follow memory.

#[path = "../tests/it/common/mod.rs"]
mod common;
#[path = "../tests/it/rig.rs"]
mod rig;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::hint::black_box;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use criterion::Criterion;
use rig::Simulated;

const CASE: &str = "FAULTSWEEP_BENCH_CASE";
/// Calls in a burst: enough that reading the clock costs nothing beside them.
const BURST: u32 = 10_000;

type Work = Box<dyn FnMut()>;
type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;
/// Every parameter here is an integer or a pointer, and spare ones do no harm.
type Function = unsafe extern "C" fn(
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
) -> c_int;

/// A library, and the `dlsym` through which its functions are found.
#[derive(Clone, Copy)]
struct Library(*mut c_void, Dlsym);

impl Library {
    /// The library without our hooks, and with them.
    fn open(path: &str) -> [Self; 2] {
        let path = CString::new(path).unwrap();
        // SAFETY: the names are C strings, and the C library's own `dlsym` has this type.
        unsafe {
            let own = libc::dlsym(
                libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_NOW),
                c"dlsym".as_ptr(),
            );
            let own = std::mem::transmute::<*mut c_void, Dlsym>(own);
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            assert!(!handle.is_null());
            [Self(handle, own), Self(handle, libc::dlsym)]
        }
    }

    /// The function, which asserts that it succeeds. Its caller must give valid arguments.
    unsafe fn get<const N: usize>(self, name: &CStr) -> impl Fn([usize; N]) + use<N> {
        // SAFETY: the handle is open, and see `Function`.
        let function = unsafe {
            std::mem::transmute::<*mut c_void, Option<Function>>(self.1(self.0, name.as_ptr()))
        };
        let function = function.unwrap();
        move |given| {
            let [a, b, c, d, e, f, g, h, i, j, k] =
                std::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
            // SAFETY: as the caller promises.
            assert_eq!(unsafe { function(a, b, c, d, e, f, g, h, i, j, k) }, 0);
        }
    }
}

fn address<T>(value: &mut T) -> usize {
    std::ptr::from_mut(value).expose_provenance()
}

/// The processor time of this thread and of the children that it has waited for.
fn processor_time() -> Duration {
    // SAFETY: both structures are plain numbers, and the calls only fill them in.
    let (own, children) = unsafe {
        let (mut own, mut children) = std::mem::zeroed::<(libc::timespec, libc::rusage)>();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut own);
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut children);
        (own, [children.ru_utime, children.ru_stime])
    };
    let children =
        children.map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000));
    Duration::new(own.tv_sec as u64, own.tv_nsec as u32) + children[0] + children[1]
}

/// Nothing here sleeps, so processor time is its whole cost.
fn timed(work: &mut Work, rounds: u64) -> Duration {
    let start = processor_time();
    (0..rounds).for_each(|_| work());
    processor_time() - start
}

/// Criterion times one side after the other, so a change in the machine's speed can outweigh what
/// the hooks add. For that figure the sides then take turns, in bursts of `burst` rounds.
fn compare(criterion: &mut Criterion, name: &str, burst: u32, mut sides: [Work; 2]) {
    for (side, work) in ["unhooked", "hooked"].into_iter().zip(&mut sides) {
        criterion.bench_function(&format!("{name}/{side}"), |bencher| {
            bencher.iter_custom(|rounds| timed(work, rounds))
        });
    }
    if std::env::args().any(|argument| argument == "--bench") {
        let nanoseconds =
            |work: &mut Work| timed(work, burst.into()).as_secs_f64() * 1e9 / f64::from(burst);
        let mut turns: Vec<_> = (0..501)
            .map(|_| sides.each_mut().map(nanoseconds))
            .collect();
        turns.sort_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
        let [without, with] = turns[turns.len() / 2];
        println!(
            "{name}: the hooks add {:.0} ns to {without:.0} ns\n",
            with - without
        );
    }
}

fn cuda_calls(cuda: Library) -> [(&'static str, Work); 4] {
    let [mut context, mut module, mut memory, mut kernel] = [0_usize; 4];
    // SAFETY: each call has the arguments of cuda.h.
    unsafe {
        cuda.get(c"cuInit")([0]);
        cuda.get(c"cuDevicePrimaryCtxRetain")([address(&mut context), 0]);
        cuda.get(c"cuCtxSetCurrent")([context]);
        cuda.get(c"cuModuleLoadData")([address(&mut module), c"".as_ptr().expose_provenance()]);
        cuda.get(c"cuModuleGetFunction")([
            address(&mut kernel),
            module,
            c"scale".as_ptr().expose_provenance(),
        ]);
        let (allocate, free) = (cuda.get(c"cuMemAlloc_v2"), cuda.get(c"cuMemFree_v2"));
        let (launch, copy) = (cuda.get(c"cuLaunchKernel"), cuda.get(c"cuMemcpyDtoH_v2"));
        let [wait, wait_for_kernel] = [(); 2].map(|()| cuda.get(c"cuStreamSynchronize"));
        allocate([address(&mut memory), 8]);

        let allocate_and_free = move || {
            let mut block = 0_usize;
            allocate([address(&mut block), 8]);
            free([block]);
        };
        let launch_and_wait = move || {
            let mut values = [memory, 0, 0];
            let mut arguments = values.each_mut().map(address);
            launch([kernel, 1, 1, 1, 1, 1, 1, 0, 0, address(&mut arguments)]);
            wait_for_kernel([0]);
        };
        let copy = move || copy([address(&mut 0_usize), memory, 8]);
        [
            ("cuMemAlloc+cuMemFree", Box::new(allocate_and_free)),
            ("cuStreamSynchronize", Box::new(move || wait([0]))),
            (
                "cuLaunchKernel+cuStreamSynchronize",
                Box::new(launch_and_wait),
            ),
            ("cuMemcpyDtoH", Box::new(copy)),
        ]
    }
}

fn calls(criterion: &mut Criterion, case: &str) {
    let [unhooked, hooked] = Library::open(&Simulated::Cuda.library()).map(cuda_calls);
    for ((name, without), (_, with)) in unhooked.into_iter().zip(hooked) {
        compare(criterion, &format!("{case}/{name}"), BURST, [without, with]);
    }
    let waits = Library::open(&Simulated::Hip.library()).map(|hip| -> Work {
        // SAFETY: 0 is the default stream.
        let wait = unsafe { hip.get(c"hipStreamSynchronize") };
        Box::new(move || wait([0]))
    });
    compare(
        criterion,
        &format!("{case}/hipStreamSynchronize"),
        BURST,
        waits,
    );
}

/// ggml is opened at run time, which costs the hooks the most, and lacks most of its functions.
fn ggml_calls(criterion: &mut Criterion, case: &str) {
    let library =
        common::fixtures::compile("kinds/device.c", "libdevice.so", &["-shared", "-fPIC"]);
    let [unhooked, hooked] = Library::open(&library).map(|ggml| -> [Work; 2] {
        extern "C" fn graph(_: *mut c_void) {}
        // SAFETY: the handle is open, and each call has the arguments of device.h.
        unsafe {
            let compute = ggml.get(c"ggml_graph_compute");
            let find = |name: &CStr| ggml.1(ggml.0, name.as_ptr());
            type Allocate = unsafe extern "C" fn(usize, usize) -> usize;
            let allocate: Allocate = std::mem::transmute(find(c"ggml_backend_buft_alloc_buffer"));
            let free: Allocate = std::mem::transmute(find(c"ggml_backend_buffer_free"));
            [
                Box::new(move || compute([graph as *const () as usize, 0])),
                Box::new(move || _ = free(allocate(0, 8), 0)),
            ]
        }
    });
    let names = ["ggml_graph_compute", "alloc_buffer+buffer_free"];
    for (name, sides) in names.into_iter().zip(unhooked.into_iter().zip(hooked)) {
        compare(criterion, &format!("{case}/{name}"), BURST, sides.into());
    }
}

fn without_gpu_code(criterion: &mut Criterion) {
    let look_ups = Library::open("libc.so.6").map(|Library(handle, dlsym)| -> Work {
        // SAFETY: the handle is open, and the name is a C string.
        Box::new(move || _ = black_box(unsafe { dlsym(handle, c"strlen".as_ptr()) }))
    });
    compare(criterion, "dlsym", BURST, look_ups);
    let starts = [
        &["FAULTSWEEP_STATE"][..],
        &["FAULTSWEEP_STATE", "LD_PRELOAD"],
    ]
    .map(|names| -> Work {
        let setting =
            |name| CString::new(format!("{name}={}", std::env::var(name).unwrap())).unwrap();
        let settings = Vec::from_iter(names.iter().map(setting));
        // The shim would add itself to the environment of any `exec` that it can see.
        let start = move || {
            let mut environment = [std::ptr::null(); 3];
            environment
                .iter_mut()
                .zip(&settings)
                .for_each(|(to, from)| *to = from.as_ptr());
            let arguments = [c"/bin/true".as_ptr(), std::ptr::null()];
            // SAFETY: both lists are of C strings, and end in null.
            unsafe { libc::syscall(libc::SYS_execve, arguments[0], &arguments, &environment) };
            Err(std::io::Error::last_os_error())
        };
        let mut command = Command::new("/bin/true");
        // SAFETY: `start` only makes a system call.
        unsafe { command.pre_exec(start) };
        Box::new(move || assert!(command.status().unwrap().success()))
    });
    compare(criterion, "start", 1, starts);
}

fn main() {
    let Ok(case) = std::env::var(CASE) else {
        let other_rules = "cuEventCreate=out_of_memory;hipEventCreate=out_of_memory";
        let other_loss = "cuEventQuery=device_lost;hipEventQuery=device_lost";
        for (case, rules) in [
            ("no_rule", ""),
            ("other_rules", other_rules),
            ("other_loss", other_loss),
        ] {
            let mut run = Command::new(common::FAULTSWEEP);
            run.env(CASE, case)
                .env("FAULTSWEEP_RULES", rules)
                .args(["run", "--"]);
            assert!(run.args(std::env::args_os()).status().unwrap().success());
        }
        return;
    };
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    calls(&mut criterion, &case);
    ggml_calls(&mut criterion, &case);
    if case == "no_rule" {
        without_gpu_code(&mut criterion);
    }
    criterion.final_summary();
}
