fn main() {
    leaky::leak("custom");
}
