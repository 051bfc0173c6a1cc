//! Thrift's compact protocol, as a tree that can be edited and written again.
//!
//! The `parquet` crate decodes footers strictly and encodes them in one way only. This serves to
//! mend the few that it refuses, and to adjust the ones that it writes.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
const STOP: u8 = 0;
/// In a list's header, it says that the length follows.
const LONG_LIST: u8 = 15;
/// Parquet's own structures nest less than ten deep.
const DEEPEST: usize = 32;

/// A value with its type on the wire.
pub(super) struct Node {
    kind: u8,
    content: Content,
}

enum Content {
    Integer(i64),
    /// Bytes that are copied as they are. A Boolean field has none.
    Encoded(Vec<u8>),
    List {
        element_kind: u8,
        items: Vec<Node>,
    },
    Struct(Vec<(i16, Node)>),
}

impl Node {
    /// Reads the struct at the start of `bytes`.
    pub(super) fn decode(mut bytes: &[u8]) -> Option<Self> {
        read(&mut bytes, STRUCT, 0)
    }

    pub(super) fn field(&mut self, id: i16) -> Option<&mut Self> {
        let Content::Struct(fields) = &mut self.content else { return None };
        fields.iter_mut().find(|(found, _)| *found == id).map(|(_, node)| node)
    }

    /// The items of a field that is a list.
    pub(super) fn items_of(&mut self, id: i16) -> &mut [Self] {
        match self.field(id).map(|field| &mut field.content) {
            Some(Content::List { items, .. }) => items,
            _ => &mut [],
        }
    }

    pub(super) fn integer(&mut self, id: i16) -> Option<&mut i64> {
        match &mut self.field(id)?.content {
            Content::Integer(number) => Some(number),
            _ => None,
        }
    }

    pub(super) fn retain_fields(&mut self, keeps: impl Fn(i16) -> bool) {
        if let Content::Struct(fields) = &mut self.content {
            fields.retain(|(id, _)| keeps(*id));
        }
    }

    /// Makes a union hold the variant `id`, with the content that it had.
    pub(super) fn set_variant(&mut self, id: i16) {
        if let Content::Struct(fields) = &mut self.content {
            fields.iter_mut().for_each(|(old, _)| *old = id);
        }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        match &self.content {
            Content::Integer(number) => write_signed(out, *number),
            Content::Encoded(bytes) => out.extend(bytes),
            Content::List { element_kind, items } => {
                let short_length = items.len().min(LONG_LIST.into()) as u8;
                out.push(short_length << 4 | element_kind);
                if short_length == LONG_LIST {
                    write_unsigned(out, items.len() as u64);
                }
                items.iter().for_each(|item| item.encode(out));
            }
            Content::Struct(fields) => {
                let mut last_id = 0;
                for (id, node) in fields {
                    let step = i32::from(*id) - i32::from(last_id);
                    if (1..=15).contains(&step) {
                        out.push((step as u8) << 4 | node.kind);
                    } else {
                        out.push(node.kind);
                        write_signed(out, (*id).into());
                    }
                    node.encode(out);
                    last_id = *id;
                }
                out.push(STOP);
            }
        }
    }
}

fn read(bytes: &mut &[u8], kind: u8, depth: usize) -> Option<Node> {
    if depth > DEEPEST {
        return None;
    }
    let content = match kind {
        TRUE | FALSE => Content::Encoded(Vec::new()),
        BYTE => Content::Encoded(bytes.split_off(..1)?.to_vec()),
        DOUBLE => Content::Encoded(bytes.split_off(..8)?.to_vec()),
        I16..=I64 => Content::Integer(read_signed(bytes)?),
        BINARY => {
            let length = read_unsigned(bytes)?;
            let mut encoded = Vec::new();
            write_unsigned(&mut encoded, length);
            encoded.extend(bytes.split_off(..usize::try_from(length).ok()?)?);
            Content::Encoded(encoded)
        }
        LIST => read_list(bytes, depth)?,
        STRUCT => read_struct(bytes, depth)?,
        _ => return None,
    };
    Some(Node { kind, content })
}

fn read_list(bytes: &mut &[u8], depth: usize) -> Option<Content> {
    let header = *bytes.split_off_first()?;
    let element_kind = header & 0xF;
    let length = match header >> 4 {
        LONG_LIST => read_unsigned(bytes)?,
        short => short.into(),
    };
    // In a list, a Boolean takes a byte.
    let stored_kind = if matches!(element_kind, TRUE | FALSE) { BYTE } else { element_kind };
    let items = (0..length).map(|_| read(bytes, stored_kind, depth + 1)).collect::<Option<_>>()?;
    Some(Content::List { element_kind, items })
}

fn read_struct(bytes: &mut &[u8], depth: usize) -> Option<Content> {
    let mut fields = Vec::new();
    let mut id = 0_i16;
    loop {
        let header = *bytes.split_off_first()?;
        if header == STOP {
            return Some(Content::Struct(fields));
        }
        id = match header >> 4 {
            0 => read_signed(bytes)?.try_into().ok()?,
            step => id.checked_add(step.into())?,
        };
        fields.push((id, read(bytes, header & 0xF, depth + 1)?));
    }
}

fn read_unsigned(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn read_signed(bytes: &mut &[u8]) -> Option<i64> {
    let zigzag = read_unsigned(bytes)?;
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

fn write_unsigned(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn write_signed(out: &mut Vec<u8>, number: i64) {
    write_unsigned(out, ((number << 1) ^ (number >> 63)) as u64);
}

/// The numbers that `parquet.thrift` gives to the fields and values that are used here.
pub(super) mod ids {
    pub(crate) const FILE_SCHEMA: i16 = 2;
    pub(crate) const FILE_ROW_GROUPS: i16 = 4;
    pub(crate) const FILE_COLUMN_ORDERS: i16 = 7;
    pub(crate) const SCHEMA_PHYSICAL_TYPE: i16 = 1;
    pub(crate) const SCHEMA_TYPE_LENGTH: i16 = 2;
    pub(crate) const GROUP_CHUNKS: i16 = 1;
    pub(crate) const CHUNK_METADATA: i16 = 3;
    pub(crate) const CHUNK_PHYSICAL_TYPE: i16 = 1;
    /// This field and all later ones of a chunk's metadata are optional hints.
    pub(crate) const CHUNK_STATISTICS: i16 = 12;
    pub(crate) const PAGE_UNCOMPRESSED_SIZE: i16 = 2;
    pub(crate) const PAGE_DICTIONARY: i16 = 7;
    pub(crate) const DICTIONARY_LENGTH: i16 = 1;
    pub(crate) const TYPE_DEFINED_ORDER: i16 = 1;
    pub(crate) const INT96: i64 = 3;
}
