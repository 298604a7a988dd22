//! Takes the fields of a binary protocol from the front of its input.

pub(super) fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

/// The bytes that follow a byte with their number.
pub(super) fn counted<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let [length] = take(input)?;
    input.split_off(..usize::from(length))
}
