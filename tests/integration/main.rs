//! The product as users meet it. One binary, since each would cost a link.

mod reference;
mod support;
