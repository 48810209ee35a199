//! Saving and loading.

use std::fs;
use std::io::Write;

use ciborium::{Value, cbor};
use mercer_io::{AtomicFile, Error, Input, ModelFile, save, to_bytes};
use mercer_models::kernels::{Data, Matrix, Row, SparseMatrix, rbf};
use mercer_models::svm::SvcModel;
use mercer_models::{Context, Model, Svc};

use crate::{assert_fails, for_all};

const ROWS: [[f64; 2]; 4] = [[0.1, 0.0], [1.0, 1.3], [0.0, 1.0], [1.7, 0.0]];
const LABELS: [u8; 4] = [0, 0, 1, 1];

fn model() -> SvcModel {
    Svc::new(rbf(0.7)).c(f64::INFINITY).fit(&ROWS, &LABELS).unwrap().into_model()
}

fn scores<'a>(model: &dyn Model, rows: impl Into<Data<'a>>) -> Vec<f64> {
    model.scores(rows.into(), &Context::default()).unwrap().into_values()
}

/// A file with this body and a right length and checksum.
fn sealed(body: &[u8]) -> Vec<u8> {
    let contents = [b"\x89MERCER\n\x01\0\0\0", &(body.len() as u64).to_le_bytes()[..], body].concat();
    [&contents[..], &crc32fast::hash(&contents).to_le_bytes()].concat()
}

fn body() -> Vec<u8> {
    let bytes = to_bytes(&model(), &Input::Plain).unwrap();
    bytes[20..bytes.len() - 4].to_vec()
}

#[test]
fn a_reloaded_model_scores_to_the_bit() {
    let loaded = ModelFile::from_bytes(&sealed(&body())).unwrap();
    let queries = [[0.3, 0.4], [-2.0, 1e-3]];
    assert_eq!(scores(&*loaded.model, &queries), scores(&model(), &queries));
    assert_eq!(loaded.to_bytes().unwrap(), sealed(&body()));
}

#[test]
fn a_file_is_within_a_tenth_of_its_arrays() {
    let rows = Matrix::from_fn(600, 8, |i, j| ((i * 8 + j) as f64).powi(2).sin());
    let model = Svc::default().fit(&rows, &(0..600).map(|row| row % 2).collect::<Vec<_>>()).unwrap().into_model();
    let arrays = model.basis().unwrap().len() * (8 + 1) * 8;
    assert!(to_bytes(&model, &Input::Plain).unwrap().len() < arrays + arrays / 10);
}

#[test]
fn every_cut_and_every_flipped_bit_is_noticed() {
    let bytes = sealed(&body());
    for len in 1..bytes.len() {
        assert!(matches!(ModelFile::from_bytes(&bytes[..len]), Err(Error::Truncated { .. })), "{len}");
    }
    for bit in 0..8 * bytes.len() {
        let mut altered = bytes.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        let error = ModelFile::from_bytes(&altered).unwrap_err();
        assert!(bit < 8 * 20 || matches!(error, Error::Altered), "{error}");
    }
    assert_fails(ModelFile::from_bytes(&[&bytes[..], b"\n"].concat()), &["altered"]);
    assert_fails(ModelFile::from_bytes(&[&bytes[..8], &[2], &bytes[9..]].concat()), &["version 2", "newer"]);
    assert_fails(ModelFile::from_bytes(b"svm_type c_svc\n"), &["mercer import"]);
}

#[test]
fn a_body_that_lies_about_its_sizes_is_refused() {
    let body = body();
    for (key, major) in [(&b"values"[..], 0x5b), (b"classes", 0x9b)] {
        let end = body.windows(key.len()).position(|window| window == key).unwrap() + key.len();
        let claim = [&body[..end], &[major], &(1u64 << 60).to_be_bytes()].concat();
        assert!(matches!(ModelFile::from_bytes(&sealed(&claim)), Err(Error::Unloadable(_))));
    }
    let nested = [&b"\xa1\x61x"[..], &[0x81; 100_000]].concat();
    assert_fails(ModelFile::from_bytes(&sealed(&nested)), &["nested"]);
}

/// A file of a machine with this kernel and these rows, inside so many pipelines.
fn machine_file(kernel: &Value, (rows, columns): (u64, u64), pipelines: usize) -> Vec<u8> {
    let empty =
        |rows: u64, columns: u64| cbor!({"rows" => rows, "columns" => columns, "values" => Value::Bytes(vec![])});
    let basis = cbor!({"rows" => {"kernel" => kernel, "rows" => {"f64" => empty(rows, columns).unwrap()}}}).unwrap();
    let expansion = cbor!({"basis" => basis, "coefficients" => empty(0, 1).unwrap(), "groups" => [0], "scale" => 1.0});
    let mut model = cbor!({"machine" => {
        "expansion" => expansion.unwrap(), "offsets" => [7.0], "head" => "regression", "support" => [],
        "report" => mercer_models::solvers::Report::EXACT,
    }});
    for _ in 0..pipelines {
        model =
            cbor!({"pipeline" => {"preparation" => {"transforms" => [], "targets" => []}, "model" => model.unwrap()}});
    }
    let mut body = Vec::new();
    ciborium::into_writer(&cbor!({"input" => "plain", "model" => model.unwrap()}).unwrap(), &mut body).unwrap();
    sealed(&body)
}

#[test]
fn an_error_is_one_short_line_at_any_depth() {
    let named = |name: &str| cbor!({name => {}}).unwrap();
    for pipelines in [0, 1, 10, 100] {
        let sound = ModelFile::from_bytes(&machine_file(&named("linear"), (0, 2), pipelines)).unwrap();
        assert_eq!(scores(&*sound.model, &ROWS), [7.0; 4]);
        let error = ModelFile::from_bytes(&machine_file(&named("acme.absent"), (0, 2), pipelines)).unwrap_err();
        let line = error.to_string();
        assert!(line.starts_with("the model cannot be loaded: unknown kernel `acme.absent`"), "{line}");
        assert!(!line.contains('\\') && line.len() < 300, "{line}");
    }
    let flood = ModelFile::from_bytes(&machine_file(&named(&"\x1b[2J\n".repeat(100_000)), (0, 2), 1)).unwrap_err();
    assert!(flood.to_string().len() < 500 && !flood.to_string().contains(char::is_control));
    let unknown = [&b"\xa1\x65model"[..], &b"\xa1\x68pipeline\xa1\x65model".repeat(10), b"\xa1\x64acme\xa0"].concat();
    assert_fails(ModelFile::from_bytes(&sealed(&unknown)), &["loaded: `acme` is unknown", "linked in"]);
}

#[test]
fn a_matrix_without_entries_cannot_claim_any_size() {
    for shape in [(0, 1 << 40), (1 << 40, 0), (0, u64::MAX)] {
        let file = machine_file(&cbor!({"rbf" => {"gamma" => 1.0}}).unwrap(), shape, 0);
        assert_fails(ModelFile::from_bytes(&file), &["an empty", "limit"]);
    }
}

#[test]
fn no_body_causes_a_panic_in_loading_or_in_scoring() {
    let body = body();
    for_all(3000, proptest::collection::vec((0..body.len(), 0..=255u8), 1..3), |changes| {
        let mut body = body.clone();
        changes.into_iter().for_each(|(place, byte)| body[place] = byte);
        _ = ModelFile::from_bytes(&sealed(&body))
            .map(|file| file.model.predictions(Data::from(&ROWS), &Context::default()));
    });
}

#[test]
fn features_unseen_in_training_still_add_to_distances() {
    let mut sparse = SparseMatrix::new(2);
    ROWS.iter().for_each(|row| sparse.push(Row::Dense(row)));
    let fitted = Svc::new(rbf(0.7)).fit(&sparse, &LABELS).unwrap().into_model();
    let (intercept, narrow) = (fitted.intercepts()[0], scores(&fitted, &[[1.0, 0.2]])[0]);
    let mut file = ModelFile { input: Input::Libsvm { base: 1 }, model: Box::new(fitted) };
    file.widen(4).unwrap();
    let expected = (narrow - intercept) * (-0.7 * 1.5 * 1.5f64).exp() + intercept;
    assert!((scores(&*file.model, &[[1.0, 0.2, 0.0, 1.5]])[0] - expected).abs() < 1e-12);
    assert_fails(ModelFile { input: Input::Plain, model: Box::new(model()) }.widen(4), &["expected 2 columns"]);
}

#[test]
fn an_unfinished_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m");
    fs::write(&path, "old").unwrap();
    let mut file = AtomicFile::create(&path).unwrap();
    file.write_all(&[0; 100_000]).unwrap();
    drop(file);
    assert_fails(save(&model(), &Input::Serials(vec![1]), &path), &["inconsistent"]);
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"old".to_vec(), 1));
    assert_fails(save(&model(), &Input::Plain, folder.path().join("absent/m")), &["absent", "folder does not exist"]);
}

#[test]
#[cfg(unix)]
fn saving_follows_a_link_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [real, link] = ["real", "link"].map(|name| folder.path().join(name));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    save(&model(), &Input::Plain, &link).unwrap();
    assert!(link.is_symlink() && ModelFile::load(&real).is_ok());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
#[cfg(unix)]
fn saving_writes_through_dangling_links_and_hard_links() {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir().unwrap();
    let [real, near, far, hard, cycle] = ["real", "near", "far", "hard", "cycle"].map(|name| folder.path().join(name));
    symlink("real", &near).and(symlink("near", &far)).and(symlink("cycle", &cycle)).unwrap();
    save(&model(), &Input::Plain, &far).unwrap();
    assert!(near.is_symlink() && far.is_symlink() && ModelFile::load(&real).is_ok());

    fs::write(&real, [0; 100_000]).and(fs::hard_link(&real, &hard)).unwrap();
    save(&model(), &Input::Plain, &hard).unwrap();
    assert_eq!(fs::read(&real).unwrap(), sealed(&body()));

    assert_fails(save(&model(), &Input::Plain, &cycle), &["loop"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 5);
}

#[test]
#[cfg(unix)]
fn saving_keeps_the_owner() {
    use std::os::unix::fs::{MetadataExt, chown};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m");
    fs::write(&path, "old").unwrap();
    // Only root can give a file away; anyone else checks a file of their own.
    _ = chown(&path, Some(4321), Some(4322));
    let owner = || fs::metadata(&path).map(|file| (file.uid(), file.gid())).unwrap();
    let before = owner();
    save(&model(), &Input::Plain, &path).unwrap();
    assert!(owner() == before && ModelFile::load(&path).is_ok());
}
