//! This node's store, and backup and restore.

use std::io;
use std::path::Path;

use tokio::runtime::Handle;

use super::off_thread;
use super::prelude::*;
use super::streams::{Upload, download};
use crate::admin::backup::{Action as Change, Moment, Scope};
use crate::model::{Md5, Namespace, wall_ms};

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let report = v.app.backups.report(&v.caller)?;
    let (usage, upkeep) = (report.usage, &report.upkeep);
    let sizes = [
        (v.t("Data, compressed", "数据（压缩后）"), usage.data),
        (v.t("Database file", "数据库文件"), usage.sled),
        (v.t("Log", "日志"), usage.log),
        (v.t("Snapshots", "快照"), usage.snapshots),
        (v.t("Free on the disk", "磁盘可用"), report.free_bytes),
    ];
    let when = |time_ms: Option<u64>, otherwise: &str| {
        time_ms.map_or_else(|| html! { span.muted { (otherwise) } }, time)
    };
    let not_yet = v.t("None yet", "尚无");
    let namespaces = v.app.namespaces.list(&v.caller, &v.app.naming);
    let body = html! {
        @if report.is_short_of_space() {
            @let reserve = size(usage.reserve);
            (notice("bad", say!(v, "Writes are refused until {reserve} is free.", "可用空间达到 {reserve} 之前将拒绝写入。")))
        }
        div.figures { @for (label, bytes) in sizes { (figure(label, size(bytes))) } }
        dl.card.facts {
            dt { (v.t("Last scrub", "上次数据校验")) }
            dd {
                (when(upkeep.scrubbed_ms, not_yet)) " "
                @match upkeep.damage_found {
                    _ if upkeep.scrubbed_ms.is_none() => {}
                    0 => { (badge("good", v.t("No damage", "未发现损坏"))) }
                    found => { (badge("bad", say!(v, "Damage found: {found}. Check this disk", "发现 {found} 处损坏，请检查磁盘"))) }
                }
            }
            dt { (v.t("Last snapshot", "上次快照")) }
            dd { (when(usage.snapshot_time_ms.filter(|&ms| ms > 0), not_yet)) }
            dt { (v.t("Last scheduled backup", "上次定时备份")) }
            dd { (when(upkeep.scheduled_backup_ms, v.t("None. The setting backup_dir turns them on", "尚无。设置 backup_dir 即可开启"))) }
            dt { (v.t("Last backup asked for", "上次手动备份")) }
            dd { (when(upkeep.requested_backup_ms, not_yet)) }
        }
        div.pair {
            form.card method="post" action=(url("/storage/backup", &[])) {
                h2 { (v.t("Download a backup", "下载备份")) }
                p.muted { (v.t(
                    "One consistent file with configs, history, services and users. Keep it as secret as the data.",
                    "一个包含配置、历史、服务和用户的一致性文件，请像对待数据本身一样妥善保管。",
                )) }
                (field(v.t("As it was at (leave empty for the present)", "备份时间点（留空表示当前）"), html! {
                    input type="datetime-local" name="at" step="1";
                }))
                (error_slot())
                button.primary { (v.t("Download", "下载")) }
            }
            form.card method="post" action=(url("/storage/restore", &[])) {
                h2 { (v.t("Restore", "恢复")) }
                p.muted { (v.t(
                    "The differences are written as new versions, so clients hear of them and they can be undone. Users stay as they are.",
                    "差异会作为新版本写入，客户端会收到通知，也可以回滚。用户不受影响。",
                )) }
                div.pair {
                    (field(v.t("Backup file", "备份文件"), html! { input type="file" required; }))
                    (field(v.t("Only this namespace ID", "仅恢复此命名空间 ID"), html! {
                        input name="only" list="namespaces" autocomplete="off" placeholder=(v.t("All", "全部"));
                    }))
                }
                datalist id="namespaces" { @for it in &namespaces { option value=(it.id) { (it.info.name) } } }
                (checkbox(v.t("Delete what the backup does not hold", "删除备份中没有的内容"), "prune", false))
                (error_slot())
                button { (v.t("Preview the restore", "预览恢复")) }
            }
        }
    };
    Section::Storage.front(v, html! {}, body)
}

pub async fn backup(v: &Visit<'_>) -> Result<Reply> {
    let (app, job) = (v.app.clone(), v.app.backups.admit(v.caller.clone())?);
    let at = v.text("at")?;
    let at = (!at.is_empty()).then(|| at.parse::<Moment>()).transpose();
    let at = at.map_err(|reason| Error::invalid("at", reason))?;
    let time_ms = at.map_or(Ok(wall_ms()), |at| at.time_ms(wall_ms()))?;
    let (cut, job) = off_thread(move || app.backups.cut(&job, at).map(|cut| (cut, job))).await??;
    // The warning stays with the file, which is where it is needed.
    let stem = if cut.may_lag { "nacre-may-lack-newest-writes" } else { "nacre" };
    let pieces = download(v, move |out| {
        let _running = job;
        Ok(cut.rows.write_archive(out, Path::new("the backup")).map(drop)?)
    });
    Reply::file(stem, time_ms, "backup", pieces)
}

enum Restored {
    Changes(usize),
    Preview(Preview),
}

struct Preview {
    differences: Vec<(Change, &'static str, String)>,
    kept: u64,
    digest: String,
}

/// It goes ahead only if it would still do what the preview said.
pub async fn restore(v: &Visit<'_>) -> Result<Reply> {
    let (app, job) = (v.app.clone(), v.app.backups.admit(v.caller.clone())?);
    let only = v.text("only")?;
    let namespace = (!only.is_empty()).then(|| Namespace::new(&only)).transpose()?;
    let scope = Scope { namespace, prune: v.flag("prune")? };
    let (mut file, approved, runtime) =
        (Upload::of(v)?, v.text("plan")?.into_owned(), Handle::current());
    // On a thread of its own, so that closing the tab does not stop it halfway.
    let outcome = off_thread(move || {
        let bytes = file.bytes;
        let mut restore =
            app.backups.plan_restore(job, &mut file, bytes, scope).inspect_err(|_| {
                // A browser that is still sending reads no answer. If this fails too, it has gone.
                _ = io::copy(&mut file, &mut io::sink());
            })?;
        let described = restore.differences().iter().map(|it| (it.action, it.subject()));
        let differences: Vec<_> =
            described.map(|(action, (kind, name))| (action, kind, name)).collect();
        let digest = Md5::of(&format!("{differences:?}")).to_string();
        if digest != approved {
            return Ok(Restored::Preview(Preview { differences, kept: restore.kept(), digest }));
        }
        while runtime
            .block_on(app.backups.restore_some(&mut restore, &app.configs, &app.naming))?
            .is_some()
        {}
        Ok::<_, Error>(Restored::Changes(differences.len()))
    });
    match outcome.await?? {
        Restored::Changes(made) => {
            Reply::done(say!(v, "Restored. Changes made: {made}.", "恢复完成，共 {made} 项变更。"))
        }
        Restored::Preview(preview) => show(v, preview),
    }
}

fn show(v: &Visit, Preview { differences, kept, digest }: Preview) -> Result<Reply> {
    let word = |change| match change {
        Change::Add => ("good", v.t("Add", "新增")),
        Change::Change => ("warn", v.t("Change", "修改")),
        Change::Delete => ("bad", v.t("Delete", "删除")),
    };
    let body = html! {
        (hidden("plan", digest))
        @if v.is_confirmed()? {
            (notice("warn", v.t("The data changed since the preview. Nothing was restored; this is the new plan.", "预览之后数据有变化，尚未执行恢复。以下是新的计划。")))
        }
        @if differences.is_empty() {
            p { (v.t("There is nothing to restore: the server has all that the backup holds.", "无需恢复：服务器已包含备份中的全部内容。")) }
        } @else {
            div.row {
                @for change in [Change::Add, Change::Change, Change::Delete] {
                    @let (tone, word) = word(change);
                    (badge(tone, format!("{word} {}", count(differences.iter().filter(|it| it.0 == change).count()))))
                }
            }
            (table(v, &[v.t("Name", "名称"), v.t("Kind", "类型"), v.t("Action", "操作")], html! {
                @for (change, kind, name) in differences.iter().take(MOST_PREVIEWED) {
                    @let (tone, word) = word(*change);
                    tr { td.prose { (name) } td { (v.language.reason(kind)) } td { (badge(tone, word)) } }
                }
            }))
            (unlisted(v, differences.len()))
        }
        @if kept > 0 { p.hint { (say!(v, "Kept, though not in the backup: {kept}.", "备份中没有但会保留的内容：{kept} 项。")) } }
    };
    Dialog::dangerous(v.t("Restore this backup?", "恢复此备份？"), v.t("Restore", "恢复"))
        .wide()
        .only_to_read(differences.is_empty())
        .show(v, body)
}
