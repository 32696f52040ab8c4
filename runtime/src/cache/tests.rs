use super::*;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

fn key() -> Key {
    Key::new("test", &[b"source", b"target"])
}

fn empty_cache() -> (TempDir, Cache) {
    let root = tempfile::tempdir().unwrap();
    let cache = Cache::under(root.path());
    (root, cache)
}

/// The content of the key's file, which is `content` if it had to be built.
fn fetch(cache: &Cache, content: &str) -> String {
    let build = |path: &Path| fs::write(path, content).map_err(Error::io("cannot build"));
    let file = cache.get_or_build(&key(), "bin", build).unwrap();
    fs::read_to_string(&file.path).unwrap()
}

fn names(cache: &Cache) -> Vec<PathBuf> {
    let entries = fs::read_dir(cache.folder.as_ref().unwrap()).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn any_change_of_input_or_version_misses() {
    let (_root, cache) = empty_cache();
    cache.put(&key(), b"code");
    assert_eq!(cache.get(&key()).unwrap(), b"code");
    for other in [
        Key::new("test", &[b"sourcf", b"target"]),
        Key::new("test", &[b"sourcet", b"arget"]),
        Key::new("other", &[b"source", b"target"]),
        Key::of_version("99.0.0", "test", &[b"source", b"target"]),
    ] {
        assert_eq!(cache.get(&other), None);
    }
}

#[test]
fn no_change_means_no_build() {
    let (root, cache) = empty_cache();
    assert_eq!(fetch(&cache, "first"), "first");
    assert_eq!(fetch(&Cache::under(root.path()), "second"), "first");
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes[0] ^= 1,
    ];
    for damage in damages {
        for extension in [None, Some("bin".as_ref())] {
            let (_root, cache) = empty_cache();
            fetch(&cache, "first");
            let victim = names(&cache)
                .into_iter()
                .find(|path| path.extension() == extension)
                .unwrap();
            let mut bytes = fs::read(&victim).unwrap();
            damage(&mut bytes);
            fs::write(victim, bytes).unwrap();
            assert_eq!(fetch(&cache, "second"), "second");
            assert_eq!(fetch(&cache, "third"), "second");
        }
    }
}

#[test]
fn an_unusable_folder_only_costs_time() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (root, removed) = empty_cache();
    drop(root);
    for cache in [Cache::under(&file.path().join("below")), removed] {
        cache.put(&key(), b"code");
        assert_eq!(cache.get(&key()), None);
        assert_eq!(fetch(&cache, "first"), "first");
        assert_eq!(fetch(&cache, "second"), "second");
    }
}

#[cfg(unix)]
#[test]
fn a_folder_that_others_can_write_to_is_not_trusted() {
    use std::os::unix::fs::PermissionsExt;
    let (root, cache) = empty_cache();
    cache.put(&key(), b"code");
    let folder = cache.folder.unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    fs::set_permissions(folder, fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(Cache::under(root.path()).get(&key()), None);
}

#[test]
fn a_failed_build_is_reported_and_not_kept() {
    let (_root, cache) = empty_cache();
    let failure = cache.get_or_build(&key(), "bin", |path| {
        fs::write(path, "half").unwrap();
        Err(Error::Backend("no linker".into()))
    });
    assert_eq!(failure.unwrap_err().to_string(), "no linker");
    assert_eq!(fetch(&cache, "whole"), "whole");
}

#[test]
fn a_suspended_builder_is_not_waited_for_without_end() {
    let (_root, cache) = empty_cache();
    let _held = cache.lock(&key(), PATIENCE).unwrap();
    assert!(cache.lock(&key(), Duration::from_millis(30)).is_none());
}

#[test]
fn old_and_abandoned_files_go() {
    let (_root, cache) = empty_cache();
    let folder = cache.folder.clone().unwrap();
    let (old, now) = (Key::new("old", &[]), SystemTime::now());
    cache.put(&old, b"old");
    cache.put(&key(), b"new");
    let file = File::options().write(true).open(folder.join(&old.0));
    file.unwrap().set_modified(now - PATIENCE).unwrap();
    let workshop = unfinished().tempdir_in(&folder).unwrap();
    trim(&folder, 4096, now);
    assert!(cache.get(&old).is_none() && cache.get(&key()).is_some());
    assert!(workshop.path().exists());
    trim(&folder, CAPACITY, now + 2 * ABANDONED);
    assert_eq!(names(&cache), [folder.join(key().0)]);
}

/// Runs the calling test again in another process, where it takes a builder's part.
fn start_builder(root: &Path, stall: bool) -> Child {
    let test = std::thread::current().name().unwrap().to_owned();
    Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &test, "--nocapture"])
        .env("ALFVEN_CACHE_DIR", root)
        .env("ALFVEN_TEST_BUILDER", if stall { "stall" } else { "go" })
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn act_as_builder(stall: bool) {
    let build = |path: &Path| {
        fs::write(path, "half").unwrap();
        println!("building");
        std::thread::sleep(Duration::from_millis(if stall { 60_000 } else { 50 }));
        fs::write(path, "whole").map_err(Error::io("cannot build"))
    };
    let file = Cache::of_user().get_or_build(&key(), "bin", build).unwrap();
    assert_eq!(fs::read(&file.path).unwrap(), b"whole");
}

#[test]
fn many_processes_build_once_after_a_builder_is_killed() {
    if let Ok(part) = std::env::var("ALFVEN_TEST_BUILDER") {
        return act_as_builder(part == "stall");
    }
    let (root, _) = empty_cache();
    let mut doomed = start_builder(root.path(), true);
    let mut lines = BufReader::new(doomed.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("building")));
    let others: Vec<Child> = (0..9).map(|_| start_builder(root.path(), false)).collect();
    doomed.kill().unwrap();
    doomed.wait().unwrap();
    let builds = others.into_iter().map(|child| {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8_lossy(&output.stdout)
            .matches("building")
            .count()
    });
    assert_eq!(builds.sum::<usize>(), 1);
}
