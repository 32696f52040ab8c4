use super::*;
use tempfile::TempDir;

fn key() -> CacheKey {
    CacheKey::new("test", &[b"source", b"target"])
}

fn empty_cache() -> (TempDir, Cache) {
    let root = tempfile::tempdir().unwrap();
    let cache = Cache::under(root.path());
    (root, cache)
}

fn names(cache: &Cache) -> Vec<PathBuf> {
    let entries = fs::read_dir(cache.folder.as_ref().unwrap()).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| !path.ends_with(TRIM_STAMP)).collect()
}

#[test]
fn any_change_of_input_or_version_misses() {
    let (_root, cache) = empty_cache();
    cache.put(&key(), b"code");
    assert_eq!(cache.get(&key()).unwrap(), b"code");
    for other in [
        CacheKey::new("test", &[b"sourcf", b"target"]),
        CacheKey::new("test", &[b"sourcet", b"arget"]),
        CacheKey::new("other", &[b"source", b"target"]),
        CacheKey::of_version("99.0.0", "test", &[b"source", b"target"]),
    ] {
        assert_eq!(cache.get(&other), None);
    }
}

#[test]
fn an_entry_outlives_its_process() {
    let (root, cache) = empty_cache();
    cache.put(&key(), b"code");
    assert_eq!(Cache::under(root.path()).get(&key()).unwrap(), b"code");
}

#[test]
fn a_damaged_entry_counts_as_absent() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes[0] ^= 1,
    ];
    for damage in damages {
        let (_root, cache) = empty_cache();
        cache.put(&key(), b"first");
        let mut bytes = fs::read(&names(&cache)[0]).unwrap();
        damage(&mut bytes);
        fs::write(&names(&cache)[0], bytes).unwrap();
        assert_eq!(cache.get(&key()), None);
        cache.put(&key(), b"second");
        assert_eq!(cache.get(&key()).unwrap(), b"second");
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
    }
}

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
fn old_and_abandoned_files_go() {
    let (_root, cache) = empty_cache();
    let folder = cache.folder.clone().unwrap();
    let (old, now) = (CacheKey::new("old", &[]), SystemTime::now());
    cache.put(&old, b"old");
    cache.put(&key(), b"new");
    let file = File::options().write(true).open(folder.join(&old.0));
    file.unwrap()
        .set_modified(now - Duration::from_secs(60))
        .unwrap();
    let half_written = unfinished().tempfile_in(&folder).unwrap();
    trim(&folder, 4096, now);
    assert!(cache.get(&old).is_none() && cache.get(&key()).is_some());
    assert!(half_written.path().exists());
    trim(&folder, CAPACITY, now + 2 * ABANDONED);
    assert_eq!(names(&cache), [folder.join(key().0)]);
}

#[test]
fn only_a_rare_write_looks_at_the_other_entries() {
    let (_root, cache) = empty_cache();
    let (folder, now) = (cache.folder.clone().unwrap(), SystemTime::now());
    cache.put(&key(), b"first");
    let abandoned = unfinished().tempfile_in(&folder).unwrap();
    abandoned
        .as_file()
        .set_modified(now - 2 * ABANDONED)
        .unwrap();
    cache.put(&key(), b"second");
    assert!(abandoned.path().exists());
    let stamp = File::open(folder.join(TRIM_STAMP)).unwrap();
    stamp.set_modified(now - 2 * BETWEEN_TRIMS).unwrap();
    cache.put(&key(), b"third");
    assert!(!abandoned.path().exists());
}
