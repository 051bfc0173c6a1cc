//! The NameNode's `getBlockLocations`, with only the fields that say where a block is.

use std::io;

use firesteel_hadoop::Rpc;
use prost::Message;

use crate::remote::Block;

pub(super) async fn of(name_node: &Rpc, path: String) -> io::Result<Vec<Block>> {
    let request = Request { path, offset: 0, len: i64::MAX as u64 };
    let Answer { file } = name_node.send("getBlockLocations", &request).await?;
    let block = |LocatedBlock { block, offset, nodes }| Block {
        range: offset..offset + block.len,
        hosts: nodes.into_iter().map(|node| (node.id.host, node.rack)).collect(),
    };
    Ok(file.blocks.into_iter().map(block).collect())
}

#[derive(Clone, PartialEq, Message)]
struct Request {
    #[prost(string, required, tag = 1)]
    path: String,
    #[prost(uint64, required, tag = 2)]
    offset: u64,
    #[prost(uint64, required, tag = 3)]
    len: u64,
}

#[derive(Clone, PartialEq, Message)]
struct Answer {
    #[prost(message, required, tag = 1)]
    file: LocatedFile,
}

#[derive(Clone, PartialEq, Message)]
struct LocatedFile {
    #[prost(message, repeated, tag = 2)]
    blocks: Vec<LocatedBlock>,
}

#[derive(Clone, PartialEq, Message)]
struct LocatedBlock {
    #[prost(message, required, tag = 1)]
    block: BlockId,
    #[prost(uint64, required, tag = 2)]
    offset: u64,
    #[prost(message, repeated, tag = 3)]
    nodes: Vec<DataNode>,
}

#[derive(Clone, PartialEq, Message)]
struct BlockId {
    #[prost(uint64, required, tag = 4)]
    len: u64,
}

#[derive(Clone, PartialEq, Message)]
struct DataNode {
    #[prost(message, required, tag = 1)]
    id: DataNodeId,
    #[prost(string, required, tag = 8)]
    rack: String,
}

#[derive(Clone, PartialEq, Message)]
struct DataNodeId {
    #[prost(string, required, tag = 2)]
    host: String,
}
