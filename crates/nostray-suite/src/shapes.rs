//! One test for each shape of tree. The shapes themselves are in `src/bin/stray/shapes.rs`.

/// Makes a module named after the function `fn(Case)`, with a test that calls it for each shape.
#[macro_export]
macro_rules! test_shapes {
    ($check:ident: $($(#[$attribute:meta])* $shape:ident)*) => {
        mod $check {
            $(
                #[test]
                $(#[$attribute])*
                fn $shape() {
                    super::$check($crate::endings::Case { shape: stringify!($shape), new_dir: || $crate::test_dir!() });
                }
            )*
        }
    };
}

/// [`test_shapes!`] with the shapes that every system has.
#[macro_export]
macro_rules! test_portable_shapes {
    ($($check:ident),*) => {
        $($crate::test_shapes!($check: plain detached stubborn slow_exit heavy thread_child deep wide);)*
    };
}

/// [`test_shapes!`] with the rest of the shapes that Linux has.
#[macro_export]
macro_rules! test_linux_shapes {
    ($($check:ident),*) => {
        $($crate::test_shapes!(
            $check: own_group own_session daemon anonymous stopped headless fifo_reader last_word respawner hopper
            very_wide inner_reaper traced odd_name sibling
            #[cfg_attr(not(feature = "slow"), ignore = "slow")] very_deep
        );)*
    };
}
