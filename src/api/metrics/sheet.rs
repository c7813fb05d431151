//! Writes one family of series a call. A counter's name gains `_total`.

use std::fmt::Result;

use prometheus_client::encoding::{
    DescriptorEncoder, EncodeCounterValue, EncodeGaugeValue, EncodeLabelSet, MetricEncoder,
    NoLabelSet,
};
use prometheus_client::metrics::MetricType;

use crate::metrics::Histogram;

pub struct Sheet<'a>(pub DescriptorEncoder<'a>);

impl Sheet<'_> {
    pub fn gauge(&mut self, name: &str, help: &str, value: impl EncodeGaugeValue) -> Result {
        self.0.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
    }

    pub fn counter(&mut self, name: &str, help: &str, value: impl EncodeCounterValue) -> Result {
        count(self.0.encode_descriptor(name, help, None, MetricType::Counter)?, value)
    }

    pub fn histogram(&mut self, name: &str, help: &str, value: &Histogram) -> Result {
        spread(self.0.encode_descriptor(name, help, None, MetricType::Histogram)?, value)
    }

    pub fn gauges<L: EncodeLabelSet, V: EncodeGaugeValue>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (L, V)>,
    ) -> Result {
        self.family(name, help, MetricType::Gauge, series, |mut out, value| {
            out.encode_gauge(&value)
        })
    }

    pub fn counters<L: EncodeLabelSet>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (L, u64)>,
    ) -> Result {
        self.family(name, help, MetricType::Counter, series, count)
    }

    pub fn histograms<L: EncodeLabelSet>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (L, &'static Histogram)>,
    ) -> Result {
        self.family(name, help, MetricType::Histogram, series, spread)
    }

    fn family<L: EncodeLabelSet, V>(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        series: impl IntoIterator<Item = (L, V)>,
        write: impl Fn(MetricEncoder, V) -> Result,
    ) -> Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        series
            .into_iter()
            .try_for_each(|(labels, value)| write(family.encode_family(&labels)?, value))
    }
}

fn count(mut out: MetricEncoder, value: impl EncodeCounterValue) -> Result {
    out.encode_counter::<NoLabelSet, _, u64>(&value, None)
}

fn spread(mut out: MetricEncoder, histogram: &Histogram) -> Result {
    // The count comes from the same reading as the buckets, which it must equal.
    let buckets = histogram.buckets();
    let count = buckets.iter().map(|&(_, count)| count).sum();
    out.encode_histogram::<NoLabelSet>(histogram.total().time.as_secs_f64(), count, &buckets, None)
}
