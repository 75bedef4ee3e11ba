//! From bytes to lines, and all that can be said of a line by itself.

pub mod bom;
pub mod byte_summary;
pub mod clean;
pub mod frames;
pub mod json;
pub mod kind;
pub mod prefix;
pub mod shape;
pub mod trace;
