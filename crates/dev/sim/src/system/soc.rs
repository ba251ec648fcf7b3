//! The samples that the task scheduler takes of the chip.

use npuprof_format::U64;
use npuprof_format::device::StarsHeader;
use zerocopy::IntoBytes;

use super::Sampler;
use super::device::pair;

impl Sampler<'_> {
    fn scheduler_record(&mut self, kind: u8, part: u8, body: [u64; 6]) {
        let (header, ticks) = (StarsHeader::new(kind, 0, part), U64::new(self.capture.device_ticks(self.time)));
        let record = [header.as_bytes(), &[0; 4], ticks.as_bytes(), body.map(U64::new).as_bytes()].concat();
        self.capture.append_device_at("stars_soc_profile.data", self.time, record.as_slice());
    }

    pub(super) fn soc(&mut self) {
        if !self.capture.setup.hardware.chip().has_stars() {
            return;
        }
        let [sent, received] = self.load.link_rates.map(|rate| self.in_period(rate));
        let (level, classes) = (self.load.busy_percent * 7 / 100, self.load.memory_rates.map(|rate| rate >> 20));
        self.switch_on("qosProfiling");
        self.capture.set("qosEvents", "AIC_DAT,SDMA");
        // Accelerator 1 reads and accelerator 2 writes.
        self.scheduler_record(26, 0, [1 << 16, 0, 0, level, 0, level]);
        self.scheduler_record(26, 0, [2 << 16, 0, level, 0, level, 0]);
        if self.has_dies() {
            for die in [0, 1] {
                self.scheduler_record(24, die, [0, 0, pair(classes[0], classes[1]), 0, 0, 0]);
                self.scheduler_record(27, die, [sent, received, 0, 0, 0, 0]);
                self.scheduler_record(25, die + 2, [0, 0, 0, received, 0, pair(0, sent)]);
            }
        } else {
            self.record(
                "qos.data",
                &[0, 0, self.capture.device_ticks(self.time), pair(classes[0], classes[1]), 0, 0, 0, 0],
            );
            self.scheduler_record(28, 0, [0, 0, level | 1 << 3, 0, 0, 0]);
            for link in [0b100010, 0b111111] {
                self.scheduler_record(27, link, [0, 0, sent, received, 0, 0]);
            }
            for die in [0, 1] {
                self.scheduler_record(25, 0, [die << 16, 0, 0, pair(0, received), 0, pair(0, sent)]);
            }
        }
    }
}
