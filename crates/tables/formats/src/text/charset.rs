//! The option `encoding`.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, WINDOWS_1252};
use firesteel_functions::formats::Chosen;
use firesteel_types::{Result, analysis, runtime};

/// `encoding_rs` follows the web, where ASCII and ISO-8859-1 are other names for Windows-1252. In
/// Spark they are not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Repertoire {
    Whole,
    Ascii,
    Latin1,
}

/// The encoding of a file's text.
#[derive(Clone, Copy)]
pub(crate) struct Charset {
    pub(crate) encoding: &'static Encoding,
    repertoire: Repertoire,
}

impl Charset {
    pub(crate) fn new(options: Chosen<'_>) -> Result<Self> {
        let Some(name) = options.text("encoding charset") else {
            return Ok(Self { encoding: UTF_8, repertoire: Repertoire::Whole });
        };
        let label = name.trim().to_lowercase();
        let encoding = match &*label {
            // Without a byte-order mark, Java takes it for big-endian.
            "utf-16" => Some(UTF_16BE),
            _ => Encoding::for_label(label.as_bytes()),
        };
        let encoding = encoding.ok_or_else(|| {
            analysis!("INVALID_PARAMETER_VALUE.CHARSET", "There is no encoding called {name}.")
        })?;
        let repertoire = if encoding != WINDOWS_1252 || label.contains("1252") {
            Repertoire::Whole
        } else if label.contains("ascii") {
            Repertoire::Ascii
        } else {
            Repertoire::Latin1
        };
        Ok(Self { encoding, repertoire })
    }

    /// Corrects text that was decoded as `self.encoding`.
    #[inline]
    pub(crate) fn corrected(self, text: &str) -> Cow<'_, str> {
        if self.repertoire == Repertoire::Whole || text.is_ascii() {
            return text.into();
        }
        let correct = |character: char| match self.repertoire {
            _ if character.is_ascii() => character,
            Repertoire::Ascii => char::REPLACEMENT_CHARACTER,
            _ => match *WINDOWS_1252.encode(character.encode_utf8(&mut [0; 4])).0 {
                [byte] => byte.into(),
                _ => character,
            },
        };
        text.chars().map(correct).collect()
    }

    /// Whether text is written as it is.
    pub(crate) fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    pub(crate) fn encode(self, text: &str) -> Result<Cow<'_, [u8]>> {
        let bytes = match self.repertoire {
            _ if text.is_ascii() && self.encoding.is_ascii_compatible() => {
                Some(text.as_bytes().into())
            }
            Repertoire::Ascii => None,
            Repertoire::Latin1 => {
                text.chars().map(|character| u8::try_from(character).ok()).collect()
            }
            Repertoire::Whole => {
                let (bytes, _, has_lost_some) = self.encoding.encode(text);
                (!has_lost_some).then_some(bytes)
            }
        };
        bytes.ok_or_else(|| {
            runtime!(
                "MALFORMED_CHARACTER_CODING",
                "'{text:.200}' has a character that the option encoding lacks. Write it as UTF-8."
            )
        })
    }
}
