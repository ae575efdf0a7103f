#include "unit/http/server_fixture.h"

namespace topdown::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class HttpProtocol : public ServerFixture {
  void SetUp() override { start(); }
};
using HttpStream = HttpProtocol;

TEST_F(HttpProtocol, AnswersAlikeOnTcpAndOnTheSocket) {
  for (const Reply& reply :
       {Client(port()).get("/a%20b?c=%2F"), Client(socket_).get("/a%20b?c=/")}) {
    EXPECT_THAT(reply.head, StartsWith("HTTP/1.1 200 OK\r\n"));
    EXPECT_THAT(reply.head, HasSubstr("\r\nContent-Type: text/plain\r\n"));
    EXPECT_EQ(reply.body, "GET /a b c=/");
  }
}

TEST_F(HttpProtocol, KeepsAConnectionAliveUntilAskedToClose) {
  Client client(port());
  EXPECT_EQ(client.get("/1").body, "GET /1");
  EXPECT_EQ(client.get("/2").body, "GET /2");
  EXPECT_EQ(client.ask("GET /3 HTTP/1.1\r\nConnection: close\r\n\r\n").body, "GET /3");
  EXPECT_EQ(client.read_to_end(), "");
}

TEST_F(HttpProtocol, AnswersPipelinedRequestsInOrder) {
  Client client(port());
  client.send("POST /1 HTTP/1.1\r\nContent-Length: 3\r\n\r\nabcGET /2 HTTP/1.1\r\n\r\n");
  EXPECT_EQ(client.read_reply().body, "POST /1");
  EXPECT_EQ(client.read_reply().body, "GET /2");
}

TEST_F(HttpProtocol, AnswersARequestThatArrivesByteByByte) {
  Client client(port());
  for (const char byte :
       std::string("POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nb\r\n0\r\n\r\n")) {
    client.send({&byte, 1});
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(client.read_reply().body, "POST /a");
  EXPECT_EQ(client.get("/next").body, "GET /next");
}

TEST_F(HttpProtocol, HeadGetsTheLengthWithoutTheBody) {
  Client client(port());
  client.send("HEAD /a HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_THAT(client.read_head().head, HasSubstr("Content-Length: 6\r\n"));  // "GET /a"
  EXPECT_EQ(client.read_to_end(), "");
}

TEST_F(HttpProtocol, Http10ClosesUnlessAskedToKeepAlive) {
  Client client(port());
  EXPECT_THAT(client.ask("GET /1 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").head,
              HasSubstr("Connection: keep-alive\r\n"));
  EXPECT_THAT(client.ask("GET /2 HTTP/1.0\r\n\r\n").head, StartsWith("HTTP/1.0 200"));
  EXPECT_EQ(client.read_to_end(), "");
}

TEST_F(HttpProtocol, SendsResponsesWithoutABody) {
  Client client(port());
  const Reply refused = client.get("/no-body");
  EXPECT_EQ(refused.status, 405);
  EXPECT_THAT(refused.head, HasSubstr("Allow: GET\r\nContent-Length: 0\r\n"));
  EXPECT_THAT(client.get("/no-content").head, Not(HasSubstr("Content-Length")));
}

TEST_F(HttpProtocol, ReadsEveryAcceptEncodingLine) {
  Client client(port());
  EXPECT_EQ(client.get("/gzip").body, "no");
  client.send("GET /gzip HTTP/1.1\r\nAccept-Encoding: br\r\naccept-encoding: gzip\r\n\r\n");
  EXPECT_EQ(client.read_reply().body, "yes");
}

TEST_F(HttpProtocol, RefusesMalformedRequests) {
  EXPECT_EQ(Client(port()).get("/a%zz").status, 400);
  Client client(port());
  EXPECT_EQ(client.ask("this is not HTTP\r\n\r\n").status, 400);
  EXPECT_EQ(client.read_to_end(), "");
}

TEST_F(HttpProtocol, AHandlerThatThrowsGives500) {
  Client client(port());
  EXPECT_EQ(client.get("/throw").status, 500);
  EXPECT_EQ(client.get("/throw-number").status, 500);
  EXPECT_EQ(client.get("/").status, 200);
}

TEST_F(HttpProtocol, HoldsASharedBodyOnlyWhileSendingIt) {
  Client client(socket_);
  client.send("GET /large HTTP/1.1\r\n\r\n");
  client.read_head();
  EXPECT_EQ(large_.use_count(), 2);
  EXPECT_TRUE(client.read(large_->size()) == *large_);
  EXPECT_TRUE(eventually([&] { return large_.use_count() == 1; }));
}

TEST_F(HttpProtocol, SurvivesAClientThatLeavesInMidResponse) {
  Client(socket_).send("GET /large HTTP/1.1\r\n\r\n");
  EXPECT_EQ(Client(socket_).get("/").status, 200);
  EXPECT_TRUE(eventually([&] { return large_.use_count() == 1; }));
}

TEST_F(HttpProtocol, StoppingClosesEveryConnection) {
  Client idle(port());
  Client watcher(socket_);
  idle.get("/");
  watcher.get("/watch");
  server_.reset();
  EXPECT_TRUE(idle.is_dropped());
  EXPECT_TRUE(watcher.is_dropped());
  EXPECT_EQ(open_streams(), 0);
}

TEST_F(HttpStream, SendsAChunkAtOnceAndAfterEachWakeWithNews) {
  Client client(port());
  EXPECT_THAT(client.get("/watch").head, HasSubstr("Transfer-Encoding: chunked\r\n"));
  EXPECT_EQ(client.read_chunk(), "this is version 1");
  server_->wake();
  Client(port()).get("/");  // by now the wake has found nothing new
  version_ = 2;
  server_->wake();
  EXPECT_EQ(client.read_chunk(), "this is version 2");
}

TEST_F(HttpStream, IsNotChunkedForHttp10) {
  Client client(port());
  EXPECT_THAT(client.ask("GET /watch HTTP/1.0\r\n\r\n").head, Not(HasSubstr("chunked")));
  EXPECT_EQ(client.read(17), "this is version 1");
}

TEST_F(HttpStream, HeadEnds) {
  Client client(port());
  EXPECT_EQ(client.ask("HEAD /watch HTTP/1.1\r\n\r\n").status, 200);
  EXPECT_EQ(client.read_to_end(), "");
}

TEST_F(HttpStream, NoticesAClientThatLeavesWhileNothingIsSent) {
  {
    Client client(port());
    client.get("/watch");
    client.read_chunk();
    EXPECT_EQ(open_streams(), 1);
  }
  EXPECT_TRUE(eventually([&] { return open_streams() == 0; }));
}

TEST_F(HttpStream, IsAskedOnceForAllTheWakesThatASlowClientMissed) {
  Client client(socket_);
  client.get("/flood");
  ASSERT_TRUE(eventually([&] { return large_chunks_ == 1; }));
  for (int i = 0; i < 10; ++i) server_->wake();
  Client(port()).get("/");
  EXPECT_EQ(large_chunks_, 1);
  client.read_chunk();
  client.read_chunk();
  Client(port()).get("/");
  EXPECT_EQ(large_chunks_, 2);
}

TEST_F(HttpStream, OneThatThrowsIsCutOff) {
  Client client(port());
  client.get("/watch");
  client.read_chunk();
  version_ = -1;
  server_->wake();
  EXPECT_EQ(client.read_to_end(), "");
  EXPECT_EQ(Client(port()).get("/").status, 200);
}

}  // namespace
}  // namespace topdown::testing
