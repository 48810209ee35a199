//! The vectors and matrices of ndarray and nalgebra as targets and labels.

#[cfg(feature = "ndarray")]
mod of_ndarray {
    use std::borrow::Cow;
    use std::fmt::Display;

    use mercer_kernels::data::ndarray::view;
    use ndarray::{ArrayBase, Axis, Data, Ix1, Ix2};

    use crate::core::{Labels, Target};

    impl<'a, S: Data<Elem = f64>> From<&'a ArrayBase<S, Ix1, f64>> for Target<'a> {
        fn from(values: &'a ArrayBase<S, Ix1, f64>) -> Self {
            Self::Values(view(values.view().insert_axis(Axis(1))))
        }
    }

    impl<'a, S: Data<Elem = f64>> From<&'a ArrayBase<S, Ix2, f64>> for Target<'a> {
        fn from(values: &'a ArrayBase<S, Ix2, f64>) -> Self {
            Self::Values(view(values.view()))
        }
    }

    impl<L: Ord + Clone + Display, S: Data<Elem = L>> Labels for ArrayBase<S, Ix1, L> {
        type Label = L;
        fn as_labels(&self) -> Cow<'_, [L]> {
            self.as_slice().map_or_else(|| self.to_vec().into(), Cow::Borrowed)
        }
    }
}

#[cfg(feature = "nalgebra")]
mod of_nalgebra {
    use std::borrow::Cow;
    use std::fmt::Display;

    use mercer_kernels::data::nalgebra::view;
    use nalgebra::{Dim, Matrix, Scalar, Storage, Vector};

    use crate::core::{Labels, Target};

    impl<'a, R: Dim, C: Dim, S: Storage<f64, R, C>> From<&'a Matrix<f64, R, C, S>> for Target<'a> {
        fn from(values: &'a Matrix<f64, R, C, S>) -> Self {
            Self::Values(view(values))
        }
    }

    impl<L: Scalar + Ord + Display, R: Dim, S: Storage<L, R>> Labels for Vector<L, R, S> {
        type Label = L;
        fn as_labels(&self) -> Cow<'_, [L]> {
            self.iter().cloned().collect()
        }
    }
}
