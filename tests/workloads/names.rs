// Burns time in a method of a module's type.
mod geo {
    pub struct Mesh(pub f64);

    impl Mesh {
        #[inline(never)]
        pub fn refine(&mut self) {
            for _ in 0..20_000_000 {
                self.0 = (self.0 + 2.0).sqrt();
            }
        }
    }
}

fn main() {
    let mut mesh = geo::Mesh(std::env::args().count() as f64);
    mesh.refine();
    println!("{}", mesh.0);
}
