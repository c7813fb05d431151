//! What an operator does to one instance.

use super::*;
use crate::model::{Address, ClusterName, Instance, MetadataEdit, OverlayEdit};

fn address(v: &Visit) -> Result<Address> {
    Address::new(
        &v.text("ip")?,
        v.call.params.integer("port")?.ok_or_else(|| Error::missing("port"))?,
    )
}

fn weight(v: &Visit) -> Result<f64> {
    v.call.params.number("weight")?.ok_or_else(|| Error::missing("weight"))
}

fn weight_field(v: &Visit, weight: f64) -> Markup {
    field(
        v.t("Weight", "权重"),
        html! { input type="number" name="weight" min="0" step="any" value=(weight) required; },
    )
}

/// What is left to take the traffic once this instance does not.
fn without(v: &Visit, key: &ServiceKey, address: &Address) -> Result<Markup> {
    let service = v.app.naming.service(&v.caller, key.clone())?;
    let others =
        service.instances.iter().map(|it| &it.host.instance).filter(|it| it.address != *address);
    let (left, name) = (others.filter(|it| it.enabled && it.healthy).count(), key.name());
    Ok(html! {
        p { (say!(v, "Clients of {name} stop sending it requests.", "{name} 的调用方将不再向它发送请求。")) }
        @if left == 0 {
            (notice("bad", v.t("No healthy instance will be left.", "此后将没有健康的实例。")))
        } @else {
            p { (say!(v, "Healthy instances left: {left}.", "此后还有 {left} 个健康实例。")) }
        }
    })
}

pub async fn add(v: &Visit<'_>) -> Result<Reply> {
    let key = key(v)?;
    if !v.is_confirmed()? {
        let body = html! {
            div.pair {
                (required_input(v.t("IP address or host", "IP 地址或主机名"), "ip", ""))
                (field(v.t("Port", "端口"), html! { input type="number" name="port" min="0" max="65535" required; }))
                (required_input(v.t("Cluster", "集群"), "cluster", ClusterName::DEFAULT.as_str()))
                (weight_field(v, 1.0))
            }
            (metadata_field(v.t("Metadata", "元数据"), &Metadata::default()))
            p.hint { (v.t("It stays until it is removed, and the server checks its health.", "持久实例在被移除前一直存在，由服务器检查其健康状态。")) }
        };
        return Dialog::new(v.t("Add a persistent instance", "添加持久实例"), v.t("Add", "添加"))
            .show(v, body);
    }
    v.caller.require(Action::Write, Resource::Service(&key))?;
    let address = address(v)?;
    // Registering would replace it without a word.
    if v.app.naming.instance(&v.caller, &key, &address).is_ok() {
        return Err(Error::Exists(crate::model::Subject::Instance, address.to_string()));
    }
    let instance = Instance {
        cluster: ClusterName::new(&v.text("cluster")?)?,
        weight: weight(v)?,
        metadata: typed_metadata(v)?,
        ..Instance::at(address.clone())
    };
    v.app.naming.register_persistent(&v.caller, key, instance).await?;
    Reply::done(say!(v, "Added {address}.", "已添加 {address}。"))
}

pub async fn enable(v: &Visit<'_>) -> Result<Reply> {
    let (key, address, enabled) = (key(v)?, address(v)?, v.flag("enabled")?);
    if !enabled && !v.is_confirmed()? {
        let hint =
            v.t("It stays offline even if it registers again.", "即使实例重新注册，也会保持下线。");
        return Dialog::dangerous(
            &say!(v, "Take {address} offline?", "下线 {address}？"),
            v.t("Take offline", "下线"),
        )
        .show(v, html! { (without(v, &key, &address)?) p.hint { (hint) } });
    }
    let change = OverlayEdit { enabled: Some(enabled), ..OverlayEdit::default() };
    v.app.naming.edit_instance(&v.caller, key, &address, change).await?;
    Reply::done(match enabled {
        true => say!(v, "{address} is online.", "{address} 已上线。"),
        false => say!(v, "{address} is offline.", "{address} 已下线。"),
    })
}

pub async fn edit(v: &Visit<'_>) -> Result<Reply> {
    let (key, address) = (key(v)?, address(v)?);
    let state = v.app.naming.instance(&v.caller, &key, &address)?;
    let (old_weight, old_metadata) = (
        state.host.instance.weight,
        state.overlay.map(|it| it.metadata.clone()).unwrap_or_default(),
    );
    if !v.is_confirmed()? {
        let body = html! {
            (weight_field(v, old_weight))
            (metadata_field(v.t("Metadata to add or replace", "要添加或替换的元数据"), &old_metadata))
            p.hint { (v.t(
                "This overrides what the instance registers, until you clear it.",
                "人工设置会覆盖实例注册的值，直到被清除。",
            )) }
        };
        return Dialog::new(&say!(v, "Edit {address}", "编辑 {address}"), v.t("Save", "保存"))
            .show(v, body);
    }
    // What was not touched goes on following the instance.
    let change = OverlayEdit {
        weight: Some(weight(v)?).filter(|&new| new != old_weight),
        metadata: Some(typed_metadata(v)?)
            .filter(|new| *new != old_metadata)
            .map(MetadataEdit::Replace),
        enabled: None,
    };
    v.app.naming.edit_instance(&v.caller, key, &address, change).await?;
    Reply::done(v.t("Saved.", "已保存。"))
}

pub async fn set_health(v: &Visit<'_>) -> Result<Reply> {
    let (key, address, healthy) = (key(v)?, address(v)?, v.flag("healthy")?);
    if !healthy && !v.is_confirmed()? {
        let title = say!(v, "Mark {address} unhealthy?", "将 {address} 标为不健康？");
        return Dialog::dangerous(&title, v.t("Mark unhealthy", "标为不健康"))
            .show(v, without(v, &key, &address)?);
    }
    v.app.naming.set_health(&v.caller, key, address, healthy).await?;
    Reply::done(v.t("Saved.", "已保存。"))
}

pub async fn clear(v: &Visit<'_>) -> Result<Reply> {
    let (key, address) = (key(v)?, address(v)?);
    if !v.is_confirmed()? {
        let overlay = v.app.naming.instance(&v.caller, &key, &address)?.overlay.unwrap_or_default();
        let what = instances::overridden(v, &overlay);
        let effect = say!(
            v,
            "It goes back to what it registered. This ends: {what}.",
            "实例将恢复为注册时的值。将清除：{what}。"
        );
        let title = say!(v, "Clear the override on {address}?", "清除 {address} 的人工设置？");
        return Dialog::new(&title, v.t("Clear", "清除")).show(v, html! { p { (effect) } });
    }
    v.app.naming.clear_overlay(&v.caller, key, address).await?;
    Reply::done(v.t("The override is cleared.", "已清除人工设置。"))
}

pub async fn remove(v: &Visit<'_>) -> Result<Reply> {
    let (key, address) = (key(v)?, address(v)?);
    if !v.is_confirmed()? {
        return Dialog::dangerous(
            &say!(v, "Remove {address}?", "移除 {address}？"),
            v.t("Remove", "移除"),
        )
        .show(v, without(v, &key, &address)?);
    }
    v.app.naming.deregister_persistent(&v.caller, key, address.clone()).await?;
    Reply::done(say!(v, "Removed {address}.", "已移除 {address}。"))
}
