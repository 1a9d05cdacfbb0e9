Rails.application.routes.draw do
  get "up" => "rails/health#show"
  resources :posts, only: %i[index show]
  get "pages/:slug" => "pages#show", as: :page
end
