//! `sendfile`, in the kernel and plain.

use std::fs::File;
use std::io::{ErrorKind, Seek, Write};

use futures::join;
use runtime::io::sendfile;
use runtime::net::UnixStream;

use crate::peers::*;
use crate::support::*;

fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file
}

#[test]
fn a_whole_file_reaches_a_socket_and_its_position_stays() {
    let bytes = pattern(HUGE);
    let mut file = file_of(&bytes);
    file.rewind().unwrap();
    on_every_path(async || {
        let (mut near, far) = tcp_pair().await;
        let file = &file;
        let (sent, ()) =
            join!(async move { sendfile(&mut near, file, ..).await }, expect(far, &bytes));
        assert_eq!(sent.unwrap(), HUGE as u64);
    });
    assert_eq!(file.stream_position().unwrap(), 0);
}

#[test]
fn a_file_takes_its_place_among_the_writes_of_a_stream() {
    let bytes = pattern(1 << 20);
    let file = file_of(&bytes);
    on_every_path(async || {
        let (_, mut writer, far) = over_unix();
        let sending = async {
            writer.write("header").await.unwrap();
            sendfile(&mut writer, &file, 10..900_000).await.unwrap();
            writer.write("trailer").await.unwrap();
            drop(writer);
        };
        let expected = [b"header", &bytes[10..900_000], b"trailer"].concat();
        join!(sending, expect(far, &expected));
    });
}

#[test]
fn any_writer_gets_any_range() {
    let file = file_of(b"0123456789");
    on_every_path(async || {
        let mut writer = Recorder::default();
        assert_eq!(sendfile(&mut writer, &file, 2..=4).await.unwrap(), 3);
        assert_eq!(sendfile(&mut writer, &file, 8..).await.unwrap(), 2);
        assert_eq!(sendfile(&mut writer, &file, 5..5).await.unwrap(), 0);
        assert_eq!(sendfile(&mut writer, &file, 99..).await.unwrap(), 0);
        assert_eq!(writer.flushed(), b"23489");
    });
}

#[test]
fn a_file_that_is_shorter_than_the_range_is_an_error() {
    let file = file_of(b"short");
    on_every_path(async || {
        let (mut near, _far) = UnixStream::pair().unwrap();
        let error = sendfile(&mut near, &file, ..10).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        assert_eq!(error.to_string(), "the file has nothing at offset 5, but the range ends at 10");
    });
}

#[test]
fn a_peer_that_is_gone_and_a_file_that_cannot_be_read_are_errors() {
    let (file, folder) = (file_of(b"data"), File::open(".").unwrap());
    on_every_path(async || {
        let (mut near, far) = UnixStream::pair().unwrap();
        assert_eq!(kind(sendfile(&mut near, &folder, ..).await), ErrorKind::IsADirectory);
        drop(far);
        assert_eq!(kind(sendfile(&mut near, &file, ..).await), ErrorKind::BrokenPipe);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_the_kernel_will_not_send_is_copied() {
    let path = "/proc/self/cmdline";
    on_every_path(async || {
        let (mut near, far) = UnixStream::pair().unwrap();
        sendfile(&mut near, &File::open(path).unwrap(), ..).await.unwrap();
        drop(near);
        expect(far, &std::fs::read(path).unwrap()).await;
    });
}

#[test]
fn a_file_that_cannot_be_read_is_named_as_the_cause_and_the_stream_goes_on() {
    on_every_path(async || {
        let (_, mut writer, far) = over_tcp().await;
        let named = tempfile::NamedTempFile::new().unwrap();
        let write_only = File::create(named.path()).unwrap();
        let error = sendfile(&mut writer, &write_only, ..).await.unwrap_err();
        assert!(error.to_string().starts_with("cannot read the file"), "{error}");
        writer.write("sorry").await.unwrap();
        drop(writer);
        expect(far, b"sorry").await;
    });
}
