//! Making, configuring and deleting a service, and its health checks.

use super::*;
use crate::model::{
    Checker, ClusterName, ClusterSettings, DEFAULT_GROUP, HttpCheck, Selector, SettingsEdit,
};

pub async fn create(v: &Visit<'_>) -> Result<Reply> {
    if !v.is_confirmed()? {
        let body = html! {
            (required_input(v.t("Name", "服务名"), "service", ""))
            (required_input(v.t("Group", "分组"), "group", DEFAULT_GROUP))
            p.hint { (v.t("A service made by hand stays when it has no instances.", "手动创建的服务在没有实例时也会保留。")) }
        };
        return Dialog::new(v.t("New service", "新建服务"), v.t("Create", "创建")).show(v, body);
    }
    let key = key(v)?;
    v.app.naming.create_service(&v.caller, key.clone(), SettingsEdit::default()).await?;
    Reply::go(link("/service", &key, &[]), v.t("Created.", "已创建。"))
}

fn checker_names(v: &Visit) -> [(&'static str, &'static str); 4] {
    [
        ("tcp", "TCP"),
        ("http", "HTTP"),
        ("mysql", "MySQL"),
        ("none", v.t("None: set by hand", "不检查（手动设置）")),
    ]
}

fn name_of(checker: &Checker) -> &'static str {
    match checker {
        Checker::Tcp => "tcp",
        Checker::Http(_) => "http",
        Checker::Mysql => "mysql",
        Checker::None => "none",
    }
}

pub async fn page(v: &Visit<'_>) -> Result<Reply> {
    let service = v.app.naming.service(&v.caller, key(v)?)?;
    let (key, settings) = (&service.key, &service.settings);
    let (default, mut clusters, is_writable) =
        (ClusterName::DEFAULT, service.clusters(), may_write(v, key));
    if clusters.is_empty() {
        clusters.insert(&default);
    }
    let checks = html! {
        @for name in clusters {
            @let cluster = settings.cluster(name);
            tr {
                td { (name) }
                td {
                    @for (_, label) in checker_names(v).iter().filter(|it| it.0 == name_of(&cluster.checker)) { (label) }
                    @if let Checker::Http(check) = &cluster.checker { " " code { (check.path) " → " (check.expected_status) } }
                }
                td { @if cluster.checks_instance_port { (v.t("The instance's own", "实例端口")) } @else { (cluster.check_port) } }
                td.actions { @if is_writable { (action(link("/service/check", key, &[("cluster", name.as_str())]), v.t("Edit", "编辑"))) } }
            }
        }
    };
    let body = html! {
        form method="post" action=(link("/service/settings", key, &[])) {
            fieldset.card disabled[!is_writable] {
                div.pair {
                    div {
                        (field(v.t("Protect threshold", "保护阈值"), html! {
                            input type="number" name="threshold" min="0" max="1" step="any"
                                value=[settings.protect_threshold] placeholder=(v.t("None", "未设置"));
                        }))
                        p.hint { (v.t(
                            "0 to 1. When no more than this share is healthy, clients get all instances.",
                            "0 到 1。健康实例占比不高于此值时，客户端会收到全部实例。",
                        )) }
                    }
                    div {
                        (field(v.t("Selector", "路由选择器"), html! {
                            input name="selector" value=(settings.selector.expression()) autocomplete="off"
                                placeholder="CONSUMER.label.zone = PROVIDER.label.zone";
                        }))
                        p.hint { (v.t("Offers a consumer the providers whose labels equal its own.", "优先向调用方提供标签与其相同的实例。")) }
                    }
                }
                (metadata_field(v.t("Metadata", "元数据"), &settings.metadata))
                (checkbox(v.t("Pause health checks; the last verdicts stand", "暂停健康检查（保留当前结果）"), "paused", settings.checks_paused))
                (error_slot())
                button.primary { (v.t("Save", "保存")) }
            }
        }
        h2 { (v.t("Health checks of persistent instances", "持久实例的健康检查")) }
        (table(v, &[v.t("Cluster", "集群"), v.t("Check", "检查方式"), v.t("Port", "端口"), ""], checks))
    };
    let delete = dangerous_action(link("/service/delete", key, &[]), v.t("Delete", "删除"));
    super::page(v, key, Tab::Settings, html! { @if is_writable { (delete) } }, body)
}

pub async fn save(v: &Visit<'_>) -> Result<Reply> {
    let change = SettingsEdit {
        protect_threshold: Some(v.call.params.number("threshold")?.map(|it| it as f32)),
        metadata: Some(typed_metadata(v)?),
        selector: Some(Selector::parse(&v.text("selector")?)?),
        checks_paused: Some(v.flag("paused")?),
        cluster: None,
    };
    v.app.naming.configure_service(&v.caller, key(v)?, change).await?;
    Reply::done(v.t("Saved.", "已保存。"))
}

pub async fn set_check(v: &Visit<'_>) -> Result<Reply> {
    let (key, name) = (key(v)?, ClusterName::new(&v.text("cluster")?)?);
    let old = v.app.naming.service(&v.caller, key.clone())?.settings.cluster(&name);
    if !v.is_confirmed()? {
        let title = say!(v, "Health check of the cluster {name}", "集群 {name} 的健康检查");
        return Dialog::new(&title, v.t("Save", "保存")).show(v, check_fields(v, &old));
    }
    let small = |field| -> Result<Option<u16>> {
        let number = v.id(field)?.map(u16::try_from).transpose();
        number.map_err(|_| Error::invalid(field, "is too large"))
    };
    let checker = match &*v.text("checker")? {
        "tcp" => Checker::Tcp,
        "mysql" => Checker::Mysql,
        "none" => Checker::None,
        "http" => Checker::Http(HttpCheck {
            path: v.text("path")?.into(),
            headers: v.text("headers")?.into(),
            expected_status: small("status")?.unwrap_or(200),
        }),
        _ => return Err(Error::invalid("checker", "must be tcp, http, mysql or none")),
    };
    let port = small("checkPort")?;
    let new = ClusterSettings {
        checker,
        check_port: port.unwrap_or(old.check_port),
        checks_instance_port: port.is_none(),
        ..old
    };
    let change = SettingsEdit { cluster: Some((name, new)), ..SettingsEdit::default() };
    v.app.naming.configure_service(&v.caller, key, change).await?;
    Reply::done(v.t("Saved.", "已保存。"))
}

fn check_fields(v: &Visit, cluster: &ClusterSettings) -> Markup {
    let http = if let Checker::Http(check) = &cluster.checker { Some(check) } else { None };
    html! {
        div.pair {
            (select(v.t("Check", "检查方式"), "checker", name_of(&cluster.checker), checker_names(v)))
            (field(v.t("Port", "端口"), html! {
                input type="number" name="checkPort" min="1" max="65535" placeholder=(v.t("The instance's own", "实例端口"))
                    value=[(!cluster.checks_instance_port).then_some(cluster.check_port)];
            }))
        }
        div.pair.for-http {
            (input(v.t("Path", "路径"), "path", http.map_or("/", |it| &it.path)))
            (input(v.t("Expected status", "期望状态码"), "status", &http.map_or(200, |it| it.expected_status).to_string()))
        }
        div.for-http { (input(v.t("Headers, as name:value|name:value", "请求头（name:value|name:value）"), "headers", http.map_or("", |it| &it.headers))) }
    }
}

pub async fn delete(v: &Visit<'_>) -> Result<Reply> {
    let key = key(v)?;
    let name = key.name();
    if !v.is_confirmed()? {
        let instances = v.app.naming.service(&v.caller, key.clone())?.instances.len();
        let text = match instances {
            0 => v
                .t(
                    "It has no instances. Its settings go with it.",
                    "此服务没有实例，其设置将一并删除。",
                )
                .to_owned(),
            _ => say!(
                v,
                "It still has instances ({instances}). They must go first.",
                "此服务仍有 {instances} 个实例，请先移除。"
            ),
        };
        return Dialog::dangerous(
            &say!(v, "Delete the service {name}?", "删除服务 {name}？"),
            v.t("Delete", "删除"),
        )
        .only_to_read(instances > 0)
        .show(v, html! { p { (text) } });
    }
    v.app.naming.delete_service(&v.caller, key.clone()).await?;
    Reply::go(v.url("/services", &[]), say!(v, "Deleted {name}.", "已删除 {name}。"))
}
