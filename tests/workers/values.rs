//! What crosses between the processes arrives equal, or fails its own job with a clear error.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Debug;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use futures::StreamExt;
use runtime::pool::{JobError, Pool, Worker};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::probe::quiet_panic;
use crate::support::pattern;

/// Types as users derive them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Value {
    Skipping {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        first: Option<u8>,
        #[serde(default, rename = "the second")]
        second: Option<u8>,
    },
    Untagged(Untagged),
    Tagged(Tagged),
    Flattened(Flat<Inner>),
    FlattenedMap(Flat<BTreeMap<String, Option<Option<u8>>>>),
    FlattenedWide(Flat<BTreeMap<String, u128>>),
    Options(Vec<Option<Option<u8>>>),
    OptionalUnit(Option<()>),
    OptionalNewtype(Option<Newtype>),
    Floats(f64, f32, Option<f64>),
    Wide(u128, i128),
    Id(Id),
    PairKeys(BTreeMap<(u8, char), Result<(), String>>),
    Std(Duration, PathBuf, IpAddr),
    /// Cannot be decoded when it is 0, and panics in decoding when it is 1.
    Fussy(#[serde(deserialize_with = "fussy")] u8),
    /// Comes back as the value inside, which is never sent as such.
    Make(Make),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Untagged {
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<u8>),
    Host { address: IpAddr },
    Nested { inner: Inner },
    Nothing,
}

/// A 128-bit number is written as bytes, which a string would accept.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Id {
    Number(u128),
    Name(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Tagged {
    Plain,
    Point { x: i8, y: i8 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flat<T> {
    id: u8,
    #[serde(flatten)]
    rest: T,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inner {
    unit: (),
    ratio: f32,
    address: IpAddr,
    newtype: Newtype,
    outcome: Result<Option<u8>, (u8, u8)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Newtype(Option<u8>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Make {
    Fussy(u8),
    SomeUnit,
    Bytes(usize),
}

fn fussy<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    match u8::deserialize(deserializer)? {
        0 => Err(serde::de::Error::custom("zero will not do")),
        1 => quiet_panic("one will not do"),
        other => Ok(other),
    }
}

/// Gives back what it is given.
pub struct Mirror<T>(std::marker::PhantomData<T>);

pub trait Reflect: Serialize + DeserializeOwned + 'static {
    const NAME: &'static str;

    fn reflect(self) -> Self {
        self
    }
}

impl Reflect for Vec<u8> {
    const NAME: &'static str = "bytes";
}

impl Reflect for Value {
    const NAME: &'static str = "values";

    fn reflect(self) -> Self {
        match self {
            Self::Make(Make::Fussy(n)) => Self::Fussy(n),
            Self::Make(Make::SomeUnit) => Self::OptionalUnit(Some(())),
            Self::Make(Make::Bytes(len)) => Self::Bytes(vec![0; len]),
            other => other,
        }
    }
}

impl<T: Reflect> Worker for Mirror<T> {
    const NAME: &'static str = T::NAME;
    type Config = Option<T>;
    type Input = T;
    type Output = T;

    fn init(_: Option<T>) -> Result<Self, Box<dyn Error>> {
        Ok(Self(std::marker::PhantomData))
    }

    fn run(&mut self, input: T) -> T {
        input.reflect()
    }
}

async fn mirror<T: Reflect>() -> Pool<Mirror<T>> {
    Pool::builder(None).processes(1).start().await.unwrap()
}

/// Compares as text, in which NaN equals itself and the two zeros differ.
fn assert_same(left: impl Debug, right: impl Debug) {
    assert_eq!(format!("{left:?}"), format!("{right:?}"));
}

/// Sends `value` between two good neighbours, and expects it alone to fail with `reason`.
async fn assert_fails_alone(pool: &Pool<Mirror<Value>>, value: Value, reason: &str) {
    let mut answers = pool.map([Value::Fussy(2), value, Value::Fussy(3)]).await;
    let error = answers.remove(1).expect_err(reason);
    assert!(error.to_string().contains(reason), "{error}");
    assert_same(answers, [Ok::<_, JobError>(Value::Fussy(2)), Ok(Value::Fussy(3))]);
}

fn flat<T>(value: T) -> Flat<BTreeMap<String, T>> {
    Flat { id: 1, rest: [("key".to_owned(), value)].into() }
}

async fn derived_types_arrive_equal() {
    let address = IpAddr::from([127, 0, 0, 1]);
    let inner = Inner { unit: (), ratio: 0.1, address, newtype: Newtype(None), outcome: Ok(None) };
    let untagged = [
        Untagged::Integer(1),
        Untagged::Float(1.0),
        Untagged::Float(f64::NAN),
        Untagged::Text("1".into()),
        Untagged::List(vec![]),
        Untagged::List(vec![49, 0xc0]),
        Untagged::Host { address },
        Untagged::Nested { inner: inner.clone() },
        Untagged::Nothing,
    ];
    let others = [
        Value::Skipping { first: None, second: Some(2) },
        Value::Tagged(Tagged::Plain),
        Value::Tagged(Tagged::Point { x: -1, y: 1 }),
        Value::Flattened(Flat { id: 1, rest: inner }),
        Value::FlattenedMap(flat(Some(Some(1)))),
        Value::Options(vec![None, Some(Some(0))]),
        Value::OptionalUnit(None),
        Value::OptionalNewtype(Some(Newtype(Some(1)))),
        Value::Floats(-0.0, f32::NEG_INFINITY, Some(f64::NAN)),
        Value::Wide(u128::MAX, i128::MIN),
        Value::Id(Id::Name("Đ".into())),
        Value::PairKeys([((1, 'é'), Ok(())), ((2, '\0'), Err("no".into()))].into()),
        Value::Std(Duration::MAX, "/a b".into(), address),
    ];
    let pool = mirror::<Value>().await;
    for value in untagged.map(Value::Untagged).into_iter().chain(others) {
        assert_same(pool.apply(value.clone()).await.unwrap(), value);
    }
}

async fn what_would_arrive_changed_fails_its_own_job() {
    let pool = mirror().await;
    let lost = "cannot encode the input: `Some(None)` would arrive as `None`";
    for (value, reason) in [
        (Value::Options(vec![None, Some(None)]), lost),
        (Value::OptionalNewtype(Some(Newtype(None))), lost),
        (Value::FlattenedMap(flat(Some(None))), lost),
        (Value::OptionalUnit(Some(())), "cannot encode the input: `Some(())`"),
        (Value::Make(Make::SomeUnit), "cannot encode the output: `Some(())`"),
        (Value::FlattenedWide(flat(u128::MAX)), "cannot decode the input"),
        (Value::Id(Id::Number(5)), "cannot encode the input: a 128-bit integer"),
    ] {
        assert_fails_alone(&pool, value, reason).await;
    }
}

async fn a_stream_goes_on_past_inputs_that_cannot_be_encoded() {
    let pool = mirror().await;
    let inputs = || (0..200).map(|n| Value::OptionalUnit((n % 50 < 40).then_some(())));
    let good = |answer: Result<Value, JobError>| answer.is_ok();
    let in_order: Vec<_> = pool.imap(inputs()).map(good).collect().await;
    assert_eq!(in_order, (0..200).map(|n| n % 50 >= 40).collect::<Vec<_>>());
    let any_order: Vec<_> = pool.imap_unordered(inputs()).map(good).collect().await;
    assert_eq!((any_order.len(), any_order.iter().filter(|good| **good).count()), (200, 40));
}

async fn an_undecodable_message_fails_only_its_job() {
    let pool = mirror().await;
    for (value, reason) in [
        (Value::Fussy(0), "cannot decode the input: zero will not do"),
        (Value::Fussy(1), "panicked: one will not do"),
        (Value::Make(Make::Fussy(0)), "cannot decode the output: zero will not do"),
        (Value::Make(Make::Fussy(1)), "cannot decode the output: one will not do"),
    ] {
        assert_fails_alone(&pool, value, reason).await;
    }
}

async fn a_huge_message_fails_only_its_job() {
    let pool = Pool::builder(None).processes(1).max_message_size(1000).start().await.unwrap();
    let reason = |side| format!("encode the {side}: it takes 2010 bytes, and the limit is 1000");
    assert_fails_alone(&pool, Value::Bytes(vec![0; 2000]), &reason("input")).await;
    assert_fails_alone(&pool, Value::Make(Make::Bytes(2000)), &reason("output")).await;
}

async fn a_configuration_that_cannot_cross_fails_the_start() {
    for (config, reason) in [
        (Value::OptionalUnit(Some(())), "cannot encode its configuration"),
        (Value::Fussy(0), "cannot decode its configuration: zero will not do"),
    ] {
        let error = Pool::<Mirror<Value>>::builder(Some(config)).processes(1).start().await;
        assert!(error.unwrap_err().to_string().contains(reason));
    }
}

async fn messages_of_every_size_arrive_whole() {
    let pool = mirror::<Vec<u8>>().await;
    let bytes = pattern(10 << 20);
    // Replies go through a shared 256 KiB while they fit.
    let edge = (256 << 10) - 30..(256 << 10) + 2;
    let sizes = [0, 1, bytes.len(), 0].into_iter().chain(edge).chain([30_000; 100]);
    let inputs: Vec<_> =
        sizes.enumerate().map(|(n, len)| &bytes[n.min(bytes.len() - len)..][..len]).collect();
    let answers = pool.map(inputs.iter().map(|input| input.to_vec())).await;
    assert!(answers.iter().map(|answer| answer.as_deref().unwrap()).eq(inputs));
}

async fn imap_reads_few_large_inputs_ahead() {
    let pool = mirror::<Vec<u8>>().await;
    let read = Cell::new(0);
    let mut answers = pool.imap(std::iter::repeat_with(|| {
        read.update(|count| count + 1);
        vec![7; 12 << 20]
    }));
    assert_eq!(answers.next().await.unwrap().unwrap().len(), 12 << 20);
    assert_eq!(read.get(), 3);
}

async fn imap_answers_large_inputs_after_tiny_ones_have_widened_its_window() {
    let pool = mirror::<Vec<u8>>().await;
    pool.map(vec![Vec::new(); 5000]).await;
    let answers = pool.imap((0..3).map(|byte| vec![byte; 16 << 20]));
    assert_eq!(answers.map(|answer| answer.unwrap()[0]).collect::<Vec<_>>().await, [0, 1, 2]);
}

trials! {
    once: [
        imap_answers_large_inputs_after_tiny_ones_have_widened_its_window,
    ]
    on_every_path: [
        derived_types_arrive_equal,
        what_would_arrive_changed_fails_its_own_job,
        a_stream_goes_on_past_inputs_that_cannot_be_encoded,
        an_undecodable_message_fails_only_its_job,
        a_huge_message_fails_only_its_job,
        a_configuration_that_cannot_cross_fails_the_start,
        messages_of_every_size_arrive_whole,
        imap_reads_few_large_inputs_ahead,
    ]
}
