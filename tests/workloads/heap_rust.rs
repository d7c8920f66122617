// Allocates 100 vectors of 8,000 bytes, and leaks one of 5,000.
#[no_mangle]
#[inline(never)]
pub fn makes_vectors() -> u64 {
    let mut sum = 0;
    for i in 0..100 {
        let numbers = vec![i + 1 as u64; 1000];
        sum += unsafe { std::ptr::read_volatile(numbers.as_ptr()) };
    }
    sum
}

#[no_mangle]
#[inline(never)]
pub fn leaks_one() -> usize {
    vec![1u8; 5000].leak().as_ptr() as usize
}

fn main() {
    println!("{} {}", makes_vectors(), leaks_one());
}
