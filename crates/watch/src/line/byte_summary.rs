//! One fast pass over a block, which tells the scanner what else it can skip.

const LANES: usize = 32;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct ByteSummary {
    /// Some byte is below space, other than `\t` to `\r`.
    pub has_control: bool,
    pub is_ascii: bool,
    pub newlines: u64,
}

pub fn is_control(byte: u8) -> bool {
    byte < b' ' && !(b'\t'..=b'\r').contains(&byte)
}

pub fn summarise(bytes: &[u8]) -> ByteSummary {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide(bytes: &[u8]) -> ByteSummary {
            in_lanes(bytes)
        }
        // SAFETY: the processor has AVX2.
        #[allow(unsafe_code)]
        return unsafe { wide(bytes) };
    }
    in_lanes(bytes)
}

/// Written as minimums and byte counters in lanes, which compile to SIMD.
#[inline(always)]
fn in_lanes(bytes: &[u8]) -> ByteSummary {
    let (rows, rest) = bytes.as_chunks::<LANES>();
    let (mut low, mut high) = ([u8::MAX; LANES], [u8::MAX; LANES]);
    let mut bits = [0_u8; LANES];
    let mut newlines = rest.iter().filter(|&&byte| byte == b'\n').count() as u64;
    for rows in rows.chunks(u8::MAX.into()) {
        let mut counts = [0_u8; LANES];
        for row in rows {
            for lane in 0..LANES {
                low[lane] = low[lane].min(row[lane]);
                high[lane] = high[lane].min(row[lane].wrapping_sub(b'\r' + 1));
                bits[lane] |= row[lane];
                counts[lane] += u8::from(row[lane] == b'\n');
            }
        }
        newlines += counts.iter().map(|&count| u64::from(count)).sum::<u64>();
    }
    let [low, high] = [low, high].map(|lanes| lanes.into_iter().fold(u8::MAX, u8::min));
    let in_rows = is_control(low) || is_control(high.wrapping_add(b'\r' + 1));
    ByteSummary {
        has_control: in_rows || rest.iter().copied().any(is_control),
        is_ascii: bits.is_ascii() && rest.is_ascii(),
        newlines,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_judged_in_every_place() {
        for (byte, at) in
            (0..=u8::MAX).flat_map(|byte| [0, 31, 40, 9000, 9010].map(|at| (byte, at)))
        {
            let mut bytes = vec![b'\n'; 9011];
            bytes[at] = byte;
            let expected = ByteSummary {
                has_control: is_control(byte),
                is_ascii: byte.is_ascii(),
                newlines: 9010 + u64::from(byte == b'\n'),
            };
            assert_eq!(summarise(&bytes), expected, "{byte} at {at}");
        }
    }
}
