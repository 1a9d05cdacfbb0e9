// Spends its time in an inlined method of a trait, called from a generic function.
use std::hint::black_box;

mod shapes {
    pub trait Area {
        fn area(&self) -> u64;
    }

    pub struct Grid(pub u64);

    impl Area for Grid {
        #[inline(always)]
        fn area(&self) -> u64 {
            (1..self.0).fold(1, |sum, step| (sum ^ step).wrapping_mul(sum | 3) % 1_000_003)
        }
    }

    #[inline(never)]
    pub fn measure<T: Area>(shape: &T) -> u64 {
        shape.area()
    }
}

fn main() {
    black_box(shapes::measure(black_box(&shapes::Grid(30_000_000))));
}
