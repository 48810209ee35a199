//! The commands about kernels themselves.

use crate::{Folder, assert_close, assert_has, number};

#[test]
fn kernels_are_listed_with_their_parameters() {
    assert_has(&Folder::new().run("kernels"), &["rbf", "gamma: a positive number", "weighted_degree"]);
}

#[test]
fn gram_writes_the_bare_matrix_of_the_values_as_given() {
    let folder = Folder::new();
    folder.write("x.csv", "id,x,label\n0,0,a\n3,4,b\n");
    assert_eq!(folder.run("gram x.csv --ignore label --kernel polynomial(degree=2,gamma=1)"), "1,1\n1,676\n");
    folder.write("gap.csv", "x,z\n1,2\n3,\n").fails("gram gap.csv", &["line 3, column `z`"]);
}

#[test]
fn check_catches_a_kernel_or_a_matrix_that_is_not_valid() {
    let folder = Folder::new();
    folder.write("x.csv", "-1\n0.5\n2\n4\n").write("k.csv", "1,2\n2,1\n");
    assert_eq!(folder.json("check x.csv --kernel rbf")["positive_semi_definite"], true);
    assert_eq!(folder.json("check x.csv --kernel sigmoid(gamma=1)")["positive_semi_definite"], false);
    let report = folder.json("check k.csv --precomputed");
    let witness = [0, 1].map(|row| number(&report["witness"][row]));
    assert_close(&[number(&report["smallest_eigenvalue"]), witness[0] * witness[1]], &[-1.0, -0.5], 1e-12);
}
