// Nearly all time is spent inside the standard library, most of it for count_words. The body of an
// async function has the rest.
use std::collections::HashMap;
use std::future::Future;
use std::hint::black_box;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

#[inline(never)]
fn count_words() -> usize {
    let mut counts = HashMap::new();
    for i in 0..4_000_000u64 {
        *counts.entry((i % 1000).to_string()).or_insert(0u64) += 1;
    }
    counts.len()
}

async fn mix_numbers(rounds: u64) -> u64 {
    let mut state = 1u64;
    for i in 0..rounds {
        state = black_box(state.wrapping_mul(6364136223846793005) % (i | 1)); // in the async body
    }
    state
}

struct Idle;

impl Wake for Idle {
    fn wake(self: Arc<Self>) {}
}

fn main() {
    let waker = Waker::from(Arc::new(Idle));
    let mut task: std::pin::Pin<Box<dyn Future<Output = u64>>> = black_box(Box::pin(mix_numbers(10_000_000)));
    println!("{} {:?}", count_words(), task.as_mut().poll(&mut Context::from_waker(&waker)));
}
