//! The tools as standard MCP. It keeps no state of its own: the session key says who is calling.

use axum::http::Request;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, post};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::session::Session;
use super::tools::TOOLS;
use super::{Lobby, Settings, tools};
use sandlot_hub::web::{Answer, Raw};

struct Tools(String);

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("sandlot", env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.0)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let described = TOOLS.iter().map(|tool| {
            let schema = tool.input_schema().as_object().cloned().unwrap_or_default();
            Tool::new(tool.name, tool.description, schema).with_annotations(
                ToolAnnotations::new()
                    .read_only(!tool.is_action)
                    .open_world(false),
            )
        });
        Ok(ListToolsResult::with_all_items(described.collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let session = context
            .extensions
            .get::<Parts>()
            .and_then(|parts| parts.extensions.get::<Session>());
        let session =
            session.ok_or_else(|| ErrorData::internal_error("the call has no session", None))?;
        let tool = tools::find(&call.name).map_err(|why| ErrorData::invalid_params(why, None))?;
        let result = tool.call(session, &call.arguments.unwrap_or_default());
        Ok(result
            .map_or_else(CallToolResult::structured_error, CallToolResult::structured)
            .into())
    }
}

pub fn route(settings: &Settings) -> MethodRouter<Lobby> {
    let instructions = format!(
        "You govern planets in Bot Arena, and must keep your sector's alive. The run starts with your first tool call, and then ticks \
         whatever you do. It fails if you call no tool for {} seconds. Claim a planet, then set its prices. /skill.md on this server has the rules.",
        settings.silence.as_secs()
    );
    // The hub has checked the origin, and a page that rebinds its name has no key.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let service = StreamableHttpService::new(
        move || Ok(Tools(instructions.clone())),
        NeverSessionManager::default().into(),
        config,
    );
    post(async move |session: Session, mut parts: Parts, body: Raw| {
        parts.extensions.insert(session);
        let request = Request::from_parts(parts, axum::body::Body::from(body.whole().await?));
        Answer::Ok(service.handle(request).await.into_response())
    })
}
