//! Writing figures that are kept elsewhere as Prometheus's metrics, one call for each.

use std::fmt;

use hotkv_core::Histogram;
use prometheus_client::encoding::{DescriptorEncoder, EncodeLabelSet, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

pub(super) struct Page<'a>(pub(super) DescriptorEncoder<'a>);

pub(super) enum Sample {
    Counter(u64),
    /// A counter of time.
    Seconds(f64),
    Gauge(u64),
}

impl Sample {
    pub(super) fn size(size: usize) -> Self {
        Self::Gauge(size as u64)
    }

    pub(super) fn flag(is_set: bool) -> Self {
        Self::Gauge(is_set.into())
    }

    fn kind(&self) -> MetricType {
        match self {
            Self::Counter(_) | Self::Seconds(_) => MetricType::Counter,
            Self::Gauge(_) => MetricType::Gauge,
        }
    }

    fn encode(&self, mut metric: MetricEncoder) -> fmt::Result {
        match self {
            Self::Counter(count) => metric.encode_counter::<NoLabelSet, _, f64>(count, None),
            Self::Seconds(seconds) => metric.encode_counter::<NoLabelSet, _, f64>(seconds, None),
            Self::Gauge(value) => metric.encode_gauge(value),
        }
    }
}

impl Page<'_> {
    /// Metrics without labels, each as its name, its sample and its help.
    pub(super) fn plain<const N: usize>(&mut self, rows: [(&str, Sample, &str); N]) -> fmt::Result {
        rows.into_iter().try_for_each(|(name, sample, help)| {
            sample.encode(self.0.encode_descriptor(name, help, None, sample.kind())?)
        })
    }

    /// A metric with a sample for each set of labels. With no samples it is left out.
    pub(super) fn family(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (impl EncodeLabelSet, Sample)>,
    ) -> fmt::Result {
        let mut samples = samples.into_iter().peekable();
        let Some((_, first)) = samples.peek() else { return Ok(()) };
        let mut metric = self.0.encode_descriptor(name, help, None, first.kind())?;
        samples.try_for_each(|(labels, sample)| sample.encode(metric.encode_family(&labels)?))
    }

    pub(super) fn histogram(&mut self, name: &str, help: &str, times: &Histogram) -> fmt::Result {
        let buckets: Vec<_> =
            times.buckets().map(|(bound, count)| (bound.as_secs_f64(), count)).collect();
        let mut metric = self.0.encode_descriptor(name, help, None, MetricType::Histogram)?;
        let total = times.total().as_secs_f64();
        metric.encode_histogram::<NoLabelSet>(total, times.count(), &buckets, None)
    }
}
