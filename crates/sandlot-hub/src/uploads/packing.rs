//! The ways in which an image's layer may be compressed.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Plain,
    Gzip,
    Zstd,
}

impl Packing {
    /// Told by the layer's first bytes, which stay unread.
    pub fn of(layer: &mut impl BufRead) -> io::Result<Self> {
        Ok(match layer.fill_buf()? {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => Self::Plain,
        })
    }

    pub fn unpack<'a>(self, layer: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        match self {
            Self::Plain => Box::new(layer),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(layer)),
            Self::Zstd => Box::new(ZstdFrames {
                source: layer,
                frame: FrameDecoder::new(),
            }),
        }
    }
}

/// The library's reader stops after one frame. Podman's `zstd:chunked` writes one for each file,
/// and an index in frames that are to be skipped.
struct ZstdFrames<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R: BufRead> ZstdFrames<R> {
    fn begin_frame(&mut self) -> io::Result<()> {
        match self.frame.init(&mut self.source) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => io::copy(&mut (&mut self.source).take(length.into()), &mut io::sink()).map(drop),
            begun => begun.map_err(io::Error::other),
        }
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame
                    .decode_blocks(&mut self.source, one_block)
                    .map_err(io::Error::other)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.begin_frame()?;
            }
        }
        self.frame.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};
    use sandlot_base::testing::seeded;

    use super::*;

    fn unpacked(mut layer: &[u8]) -> io::Result<String> {
        io::read_to_string(Packing::of(&mut layer)?.unpack(layer))
    }

    fn chunked() -> Vec<u8> {
        let frame = |text: &str| compress_to_vec(text.as_bytes(), CompressionLevel::Fastest);
        let skipped = b"\x50\x2a\x4d\x18\x02\0\0\0no".to_vec();
        [
            skipped.clone(),
            frame("one one one "),
            frame(""),
            skipped,
            frame("two"),
        ]
        .concat()
    }

    #[test]
    fn zstd_is_read_through_all_its_frames() {
        let layer = chunked();
        assert_eq!(unpacked(&layer).unwrap(), "one one one two");
        assert!(unpacked(&layer[..layer.len() - 2]).is_err());
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_damaged_layer_gives_an_error_or_a_bounded_result(place in 0..chunked().len(), byte: u8) {
            let mut layer = chunked();
            layer[place] = byte;
            prop_assert!(unpacked(&layer).unwrap_or_default().len() < 1 << 20);
        }
    }
}
