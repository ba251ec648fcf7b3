//! Communication beyond one plain collective: whole clusters, and the work of the AI CPU, the CCU and DPUs.

mod ccu;
mod cluster;
mod offloaded;

pub use self::ccu::{CcuLoop, CcuWait};
pub use self::cluster::{Cluster, Member, SlowLink};
pub use self::offloaded::Unfolding;
