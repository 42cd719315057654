#include "common/amqp/engine.hpp"

#include <algorithm>

#include "common/amqp/codes.hpp"
#include "common/amqp/proton.hpp"
#include "common/amqp/writer.hpp"

namespace ferry::amqp {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t full_output_bytes = 256 * kibibyte;
// A widened window of small frames holds no more bytes than the usual window of full frames.
constexpr std::size_t small_frame_bytes = max_frame_bytes / 4;
constexpr std::size_t max_extra_session_frames =
    session_window_bytes / small_frame_bytes - session_window_bytes / max_frame_bytes;
// The first sessions to widen keep their share. While a further session waits for its window, the others keep
// the connection busy.
constexpr std::size_t max_extra_connection_frames = 2 * max_extra_session_frames;

bool has_room(const Session& session) {
    return session.unread_bytes < session_window_bytes;
}

bool is_open_at_peer(pn_state_t state) {
    return (state & PN_REMOTE_ACTIVE) != 0;
}

Link* link_at(const Session& session, std::uint32_t peer_handle) {
    const auto found = session.by_peer_handle.find(peer_handle);
    return found == session.by_peer_handle.end() ? nullptr : found->second;
}

std::optional<std::string> transaction_of(const Frame& transfer) {
    const Value state = transfer.fields.field(7);
    return state.descriptor() == state_code::transactional ? read_transactional(state).transaction
                                                           : std::nullopt;
}

}  // namespace

// Proton's transport is never put in server mode, because it would then offer its own TLS and SASL.
Engine::Engine(Options options)
    : options_(std::move(options)),
      guard_(options_.side),
      connection_(pn_connection()),
      transport_(pn_transport()) {
    pn_connection_set_container(connection_, options_.container_id.c_str());
    write_symbols(pn_connection_offered_capabilities(connection_), options_.capabilities);
    write_symbols(pn_connection_desired_capabilities(connection_), options_.desired_capabilities);
    pn_transport_set_max_frame(transport_, max_frame_bytes);
    pn_transport_set_channel_max(transport_, max_sessions - 1);
    const auto idle_timeout = std::chrono::ceil<milliseconds>(options_.idle_timeout.value_or(Duration()));
    pn_transport_set_idle_timeout(transport_, static_cast<pn_millis_t>(idle_timeout.count()));
    pn_transport_bind(transport_, connection_);
    if (!options_.admit) {
        open();
    }
}

Engine::~Engine() {
    end_links({.error = {condition::forced, "the connection is gone"}});
    for (Session& session : sessions_) {
        for (const auto& link : session.links) {
            link->disconnect();
        }
    }
    pn_transport_unbind(transport_);
    pn_transport_free(transport_);
    pn_connection_free(connection_);
}

void Engine::receive(std::string& input) {
    std::string_view rest = input;
    if (!header_seen_) {
        if (rest.size() < amqp_protocol_header.size()) {
            return;
        }
        header_seen_ = true;
        feed(amqp_protocol_header);
        if (!rest.starts_with(amqp_protocol_header)) {
            abort({condition::framing_error, "the AMQP 1.0 header did not follow the login"});
        }
        rest.remove_prefix(amqp_protocol_header.size());
    }
    while (!ending_) {
        const auto frame = take_frame(rest, FrameKind::amqp);
        if (frame && !*frame) {
            break;
        }
        const auto admitted = frame.and_then([&](const auto& whole) { return guard_.admit(*whole); });
        if (admitted) {
            route(**frame, *admitted);
        } else {
            abort({condition::framing_error, admitted.error().message});
        }
    }
    input.erase(0, ending_ ? input.size() : input.size() - rest.size());
    check_limits();
}

void Engine::route(const Frame& frame, bool follows_transfers) {
    const auto found = std::ranges::find(sessions_, std::optional(frame.channel), &Session::peer_channel);
    Session* session = found == sessions_.end() ? nullptr : &*found;
    if (session != nullptr && frame.code == performative::transfer) {
        route_transfer(*session, frame);
        return;
    }
    if (frame.code == performative::close) {
        for (Session& each : sessions_) {
            release_transfers(each, true);
        }
    } else if (session != nullptr && follows_transfers) {
        release_transfers(*session, true);
    }
    if (session != nullptr && frame.code == performative::flow) {
        feed_flow(*session, frame);
    } else if (feed(frame.bytes)) {
        on_frame(frame, session);
    }
}

void Engine::route_transfer(Session& session, const Frame& transfer) {
    const std::uint32_t handle = sequence_field(transfer, 0);
    if (has_room(session) && session.held_bytes == 0) {
        feed_transfer(session, handle, transfer.bytes);
        return;
    }
    session.held_transfers.push_back({std::string(transfer.bytes), handle, transaction_of(transfer)});
    session.held_bytes += transfer.bytes.size() + bookkeeping_bytes;
}

// AMQP counts a session's window in frames of any size. So each small frame widens it by one, and each large
// frame narrows it by one. Narrowing it faster would take back what the peer has been promised.
void Engine::follow_frame_size(Session& session, std::size_t bytes) {
    if (bytes > small_frame_bytes && session.extra_window_frames > 0) {
        --session.extra_window_frames;
        --extra_window_frames_;
        session.apply_window();
    } else if (bytes <= small_frame_bytes && session.extra_window_frames < max_extra_session_frames &&
               extra_window_frames_ < max_extra_connection_frames) {
        ++session.extra_window_frames;
        ++extra_window_frames_;
        session.apply_window();
    }
}

void Engine::feed_transfer(Session& session, std::uint32_t handle, std::string_view frame) {
    follow_frame_size(session, frame.size());
    if (Link* link = link_at(session, handle); feed(frame) && link != nullptr && !link->on_transfer()) {
        abort({condition::transfer_limit, "a message was sent without credit"});
    }
}

void Engine::feed_flow(Session& session, const Frame& flow) {
    const bool for_session = flow.fields.field(flow_field::handle).is_null();
    Link* link = for_session ? nullptr : link_at(session, sequence_field(flow, flow_field::handle));
    std::optional<std::uint32_t> credit;
    if (options_.side == Side::server) {
        session.peer.next_transfer_id = sequence_field(flow, flow_field::next_outgoing_id);
        if (for_session) {
            session.echo_owed =
                session.echo_owed || flow.fields.field(flow_field::echo).boolean().value_or(false);
            flows_owed_ = flows_owed_ || session.echo_owed;
        } else if (link != nullptr) {
            credit = link->before_flow(flow);
            flows_owed_ = flows_owed_ || link->owes_flow();
        }
    }
    if ((credit ? feed(with_link_credit(flow, *credit)) : feed(flow.bytes)) && link != nullptr) {
        link->on_flow();
    }
}

// Call it when Proton has nothing more to write.
void Engine::answer_flows() {
    if (!std::exchange(flows_owed_, false) || ending_) {
        return;
    }
    for (Session& session : sessions_) {
        if (session.peer_ended) {
            continue;
        }
        if (std::exchange(session.echo_owed, false)) {
            output_ += flow_state_.answer(session.peer, std::nullopt).value_or("");
        }
        for (const auto& link : session.links) {
            const auto state = link->owed_flow();
            if (const auto frame = state ? flow_state_.answer(session.peer, state) : std::nullopt) {
                output_ += *frame;
                link->echo_owed_ = link->drain_owed_ = false;
            }
            flows_owed_ = flows_owed_ || link->owes_flow();
        }
    }
}

void Engine::release_transfers(Session& session, bool all) {
    while (!session.held_transfers.empty() && (all || has_room(session))) {
        const HeldTransfer& held = session.held_transfers.front();
        feed_transfer(session, held.handle, held.frame);
        session.held_bytes -= held.frame.size() + bookkeeping_bytes;
        session.held_transfers.pop_front();
    }
}

bool Engine::feed(std::string_view bytes) {
    while (!bytes.empty() && !ending_) {
        const ssize_t taken = pn_transport_push(transport_, bytes.data(), bytes.size());
        check_transport();
        if (taken <= 0) {
            abort({condition::framing_error, "a frame could not be decoded"});
            break;
        }
        bytes.remove_prefix(taken);
    }
    return !ending_;
}

void Engine::check_transport() {
    if (pn_condition_t* error = pn_transport_condition(transport_); pn_condition_is_set(error) && !ending_) {
        end_links({.error = read_condition(error)});
    }
}

std::size_t Engine::unread_bytes() const {
    std::size_t bytes = 0;
    for (const Session& session : sessions_) {
        bytes += session.unread_bytes + session.held_bytes;
        for (const auto& link : session.links) {
            bytes += link->kept_bytes_;
        }
    }
    return bytes;
}

void Engine::check_limits() {
    std::size_t links = 0;
    for (const Session& session : sessions_) {
        links += session.links.size();
    }
    // A client has granted credit for the data that its sessions hold, so its limit grows with their number.
    const std::size_t asked_bytes =
        options_.side == Side::client ? sessions_.size() * 3 * session_window_bytes : 0;
    if (sessions_.size() > max_sessions || links > max_links) {
        abort(
            {condition::resource_limit,
             fmt::format("a connection may have {} sessions and {} links at most", max_sessions, max_links)});
    } else if (unread_bytes() >
               std::max(max_unread_bytes, asked_bytes + max_extra_connection_frames * max_frame_bytes)) {
        abort({condition::resource_limit,
               fmt::format("more than {} of messages are held back on this connection",
                           format_size(max_unread_bytes))});
    }
}

// Reads what the frame has changed. Proton's events give the same facts, but make each message slower.
void Engine::on_frame(const Frame& frame, Session* session) {
    if (frame.code == performative::open) {
        on_open();
    } else if (frame.code == performative::close) {
        end_links(peer_ending(pn_connection_remote_condition(connection_)));
    } else if (frame.code == performative::begin) {
        on_begin(frame);
    } else if (frame.code == performative::disposition) {
        on_disposition();
    } else if (session != nullptr && frame.code == performative::attach) {
        on_attach(*session, sequence_field(frame, 1));
    } else if (session != nullptr && frame.code == performative::detach) {
        if (const auto detached = session->by_peer_handle.extract(sequence_field(frame, 0))) {
            detached.mapped()->on_detach();
        }
    } else if (session != nullptr && frame.code == performative::end) {
        session->peer_ended = true;
        session->peer_channel.reset();
        for (const auto& link : session->links) {
            link->on_end(peer_ending(pn_session_remote_condition(session->session)));
        }
    }
}

void Engine::on_disposition() {
    pn_delivery_t* next = pn_work_head(connection_);
    while (pn_delivery_t* delivery = next) {
        next = pn_work_next(delivery);
        auto* link = static_cast<Link*>(pn_link_get_context(pn_delivery_link(delivery)));
        if (link != nullptr && pn_delivery_updated(delivery)) {
            pn_delivery_clear(delivery);
            link->sends() ? link->on_disposition(delivery) : link->on_settled_first(delivery);
        }
    }
}

Session& Engine::add_session(pn_session_t* session) {
    Session& added =
        sessions_.emplace_back(Session{.session = session, .window_bytes = session_window_bytes});
    added.apply_window();
    pn_session_open(session);
    return added;
}

void Engine::on_begin(const Frame& begin) {
    if (pn_session_t* begun = pn_session_head(connection_, PN_LOCAL_UNINIT)) {
        add_session(begun);
    }
    const auto session = std::ranges::find_if(sessions_, [](const Session& each) {
        return !each.peer_channel && !each.peer_ended && is_open_at_peer(pn_session_state(each.session));
    });
    if (session == sessions_.end()) {
        abort({condition::framing_error, "a session was begun twice"});
        return;
    }
    const std::uint32_t first_transfer_id = sequence_field(begin, 1);
    session->peer_channel = begin.channel;
    session->peer = {begin.channel, first_transfer_id, first_transfer_id};
    check_limits();
}

void Engine::on_attach(Session& session, std::uint32_t handle) {
    pn_link_t* unknown = pn_link_head(connection_, PN_LOCAL_UNINIT);
    while (unknown != nullptr && pn_link_get_context(unknown) != nullptr) {
        unknown = pn_link_next(unknown, PN_LOCAL_UNINIT);
    }
    if (unknown != nullptr && options_.side == Side::server) {
        attached_.push_back(session.links.emplace_back(std::make_shared<Link>(*this, session, unknown)));
    }
    const auto link = std::ranges::find_if(session.links, [](const auto& each) {
        return !each->terminus() && is_open_at_peer(pn_link_state(each->link_));
    });
    if (link == session.links.end()) {
        abort({condition::framing_error, "a link was attached out of turn, or under a name still in use"});
        return;
    }
    session.by_peer_handle[handle] = link->get();
    (*link)->on_attach();
    check_limits();
}

void Engine::end_links(const Ending& ending) {
    if (ending_) {
        return;
    }
    ending_ = ending;
    for (const Session& session : sessions_) {
        for (const auto& link : session.links) {
            link->on_end(ending);
        }
    }
}

void Engine::advance(Instant now) {
    for (Session& session : sessions_) {
        release_transfers(session, false);
    }
    const std::int64_t due_ms =
        pn_transport_tick(transport_, std::chrono::floor<milliseconds>(now.time_since_epoch()).count());
    tick_due_ = due_ms > 0 ? std::optional(Instant(milliseconds(due_ms))) : std::nullopt;
    check_transport();
}

std::optional<Instant> Engine::next_deadline() const {
    if (ending_) {
        return std::nullopt;
    }
    const bool can_release = std::ranges::any_of(
        sessions_, [](const Session& session) { return session.held_bytes > 0 && has_room(session); });
    return can_release ? Instant() : tick_due_;
}

void Engine::pump() {
    if (options_.side == Side::server && !header_seen_) {
        return;
    }
    const std::size_t start = output_.size();
    ssize_t size = 0;
    while ((size = pn_transport_pending(transport_)) > 0) {
        // One allocation for a busy connection's output, which would otherwise be copied as it doubles.
        if (output_.size() + size > output_.capacity() && output_.size() + size > max_frame_bytes / 4) {
            output_.reserve(full_output_bytes + 2 * max_frame_bytes);
        }
        output_.append(pn_transport_head(transport_), size);
        pn_transport_pop(transport_, size);
    }
    output_finished_ = output_finished_ || size < 0;
    if (options_.side == Side::server) {
        flow_state_.note_output(std::string_view(output_).substr(start));
    }
}

// Answers closes, and frees the links and sessions that both sides have finished with.
void Engine::reap() {
    const auto all_closed = [](const Session& session) {
        return std::ranges::all_of(session.links, [](const auto& link) { return link->closed_; });
    };
    if (ending_ && std::ranges::all_of(sessions_, all_closed)) {
        close();
    }
    for (auto session = sessions_.begin(); session != sessions_.end();) {
        if (!session->peer_ended || !all_closed(*session)) {
            reap_links(*session++);
            continue;
        }
        pn_session_close(session->session);
        pump();
        for (const auto& link : session->links) {
            link->disconnect();
        }
        pn_session_free(session->session);
        extra_window_frames_ -= session->extra_window_frames;
        session = sessions_.erase(session);
    }
}

void Engine::reap_links(Session& session) {
    const auto freed = std::erase_if(session.links, [&](const auto& link) {
        if (!link->closed_ || !link->peer_detached_) {
            return false;
        }
        // The detach goes out first: freeing would send off a half-sent message as if it were whole.
        pump();
        pn_link_t* done = link->link_;
        pn_incref(done);  // until the outcomes that disconnect() gives have gone out
        link->disconnect();
        pn_link_free(done);
        pump();
        pn_decref(done);
        return true;
    });
    if (freed > 0 && options_.side == Side::client) {
        pn_session_close(session.session);
    }
}

void Engine::gather_output() {
    reap();
    pump();
    answer_flows();
    check_transport();
}

std::string Engine::take_output() {
    gather_output();
    return std::exchange(output_, {});
}

bool Engine::output_full() const {
    return output_.size() >= (small_output_ ? max_frame_bytes : full_output_bytes);
}

std::shared_ptr<Link> Engine::poll_attach() {
    if (attached_.empty()) {
        return nullptr;
    }
    std::shared_ptr<Link> link = std::move(attached_.front());
    attached_.pop_front();
    return link;
}

bool Engine::has_unread_in(const std::string& transaction) const {
    return std::ranges::any_of(sessions_, [&](const Session& session) {
        return std::ranges::any_of(session.held_transfers,
                                   [&](const auto& held) { return held.transaction == transaction; }) ||
               std::ranges::any_of(session.links,
                                   [&](const auto& link) { return link->has_unread_in(transaction); });
    });
}

void Engine::close() {
    if ((pn_connection_state(connection_) & PN_LOCAL_CLOSED) == 0) {
        pn_connection_close(connection_);
    }
}

void Engine::abort(const Condition& why) {
    if (finished()) {
        return;
    }
    pump();
    end_links({.error = why});
    // A failed transport sends its error at once, whereas an orderly close would wait for queued messages.
    write_condition(pn_transport_condition(transport_), why);
    pn_transport_close_tail(transport_);
    pump();
    output_finished_ = true;
}

void Engine::open() {
    Writer properties;
    for (const auto& [name, value] : options_.properties) {
        properties.symbol(name).string(value);
    }
    if (!properties.empty()) {
        write_encoded(pn_connection_properties(connection_), Writer().map(properties).bytes());
    }
    pn_connection_open(connection_);
}

void Engine::on_open() {
    opened_ = true;
    if (!options_.admit) {
        return;
    }
    const Result<> admitted =
        options_.admit({text_of(pn_connection_remote_container(connection_)),
                        read_symbols(pn_connection_remote_desired_capabilities(connection_)),
                        encoding_of(pn_connection_remote_properties(connection_))});
    if (admitted) {
        open();
        return;
    }
    // The open itself says that a close follows, so that the client's call to connect fails, not a later one.
    write_encoded(
        pn_connection_properties(connection_),
        Writer().map(Writer().symbol("amqp:connection-establishment-failed").boolean(true)).bytes());
    pn_connection_open(connection_);
    const Condition why = to_condition({Code::invalid, admitted.error().message});
    pn_condition_t* condition = pn_connection_condition(connection_);
    write_condition(condition, why);
    write_encoded(pn_condition_info(condition),
                  Writer().map(Writer().symbol("invalid-field").symbol("container-id")).bytes());
    end_links({.error = why});
}

std::string Engine::peer_container_id() const {
    return text_of(pn_connection_remote_container(connection_));
}

std::string Engine::peer_property(std::string_view name) const {
    const std::string properties = encoding_of(pn_connection_remote_properties(connection_));
    std::string_view encoded = properties;
    return std::string(take_value(encoded).value_or(Value()).find(name).text().value_or(""));
}

std::shared_ptr<Link> Engine::attach(bool sends, const std::string& address,
                                     const std::vector<std::string>& capabilities) {
    return attach_terminus(sends, {.address = address, .capabilities = capabilities});
}

std::shared_ptr<Link> Engine::attach_receiver(const Source& source) {
    const std::string name =
        fmt::format("{}{}global{}", source.subscription, subscription_name_end, ++links_made_);
    return attach_terminus(false, source.terminus(), source.subscription.empty() ? "" : name);
}

std::shared_ptr<Link> Engine::attach_terminus(bool sends, const Terminus& asked, std::string name) {
    Session& session = add_session(pn_session(connection_));
    if (name.empty()) {
        name = fmt::format("link-{}", ++links_made_);
    }
    pn_link_t* link = (sends ? pn_sender : pn_receiver)(session.session, name.c_str());
    write_terminus(sends ? pn_link_target(link) : pn_link_source(link), asked);
    pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
    pn_link_open(link);
    const auto& added = session.links.emplace_back(std::make_shared<Link>(*this, session, link));
    added->ending_ = ending_;
    added->keeps_source_ = asked.durable;
    return added;
}

}  // namespace ferry::amqp
