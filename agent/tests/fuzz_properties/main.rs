//! The properties that the fuzz targets check, on seeded input and on every input that has broken one.

mod cgroup_paths;
mod dns_answers;
mod handshakes;
mod no_proxy_lists;
mod packets;
mod request_heads;
mod settings_files;
mod socks;

use std::fs;
use std::path::Path;

/// Checks each file in `cases/fuzz/<name>`, and many mutations of each.
fn exercise(name: &str, check: fn(&[u8])) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/fuzz").join(name);
    let mut seeds: Vec<_> = fs::read_dir(directory)
        .unwrap()
        .map(|file| fs::read(file.unwrap().path()).unwrap())
        .collect();
    seeds.sort();
    assert!(!seeds.is_empty());
    let mut random = fastrand::Rng::with_seed(1);
    for seed in &seeds {
        check(seed);
        for _ in 0..200 {
            let (mut input, other) = (seed.clone(), &seeds[random.usize(..seeds.len())]);
            let (at, from) = (random.usize(..input.len()), random.usize(..other.len()));
            input.splice(
                at..input.len().min(at + random.usize(..4)),
                other[from..].iter().copied().take(random.usize(..24)),
            );
            let flipped = random.usize(..input.len().max(1));
            input.iter_mut().skip(flipped).take(1).for_each(|byte| *byte = random.u8(..));
            check(&input);
        }
    }
}

macro_rules! properties {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            exercise(stringify!($name), $name::check);
        }
    )*};
}

properties!(
    cgroup_paths,
    dns_answers,
    handshakes,
    no_proxy_lists,
    packets,
    request_heads,
    settings_files,
    socks
);
